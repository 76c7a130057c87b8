//! The state machine: from where a claim stands and what its author asks for, the next step.

use serde::Deserialize;

/// What an author asks for. It is a goal, not a command: asking again changes nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ClaimAction {
    Provision,
    Bind,
    Create,
    Unbind,
    Deprovision,
    Delete,
}

/// Where a claim stands, by its record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// There is no instance.
    Empty,
    /// There is an instance, and no binding.
    Provisioned,
    /// The Secrets hold the binding's credentials.
    Bound,
    /// There is a binding, but a rotation is asked for, or a Secret is not as it should be.
    Stale,
    /// The broker may be working on something.
    Busy,
    /// The last step failed, and the claim has not been edited since.
    Failed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Provision,
    Bind,
    /// Fetch the credentials again, or bind anew and retire the old binding.
    Renew,
    Unbind,
    Deprovision,
    /// See the operation under way to its end.
    Resume,
    /// The action needs an instance.
    Refuse,
    Rest,
}

pub fn next(state: State, action: ClaimAction) -> Step {
    use ClaimAction::{Bind, Create, Delete, Deprovision, Provision, Unbind};
    match (state, action) {
        (State::Busy, _) => Step::Resume,
        (State::Failed, _) => Step::Rest,

        (State::Empty, Provision | Create) => Step::Provision,
        (State::Empty, Bind | Unbind) => Step::Refuse,
        (State::Empty, Deprovision | Delete) => Step::Rest,

        (State::Provisioned, Bind | Create) => Step::Bind,
        (State::Provisioned, Provision | Unbind) => Step::Rest,
        (State::Provisioned, Deprovision | Delete) => Step::Deprovision,

        (State::Bound, Provision | Bind | Create) => Step::Rest,
        (State::Stale, Provision | Bind | Create) => Step::Renew,
        (State::Bound | State::Stale, Unbind | Deprovision | Delete) => Step::Unbind,
    }
}

impl ClaimAction {
    /// Whether it takes something away.
    pub fn removes(self) -> bool {
        matches!(self, Self::Unbind | Self::Deprovision | Self::Delete)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ACTIONS: [ClaimAction; 6] = [
        ClaimAction::Provision,
        ClaimAction::Bind,
        ClaimAction::Create,
        ClaimAction::Unbind,
        ClaimAction::Deprovision,
        ClaimAction::Delete,
    ];

    /// Where a step leads when it succeeds.
    fn after(step: Step) -> Option<State> {
        match step {
            Step::Provision | Step::Unbind => Some(State::Provisioned),
            Step::Bind | Step::Renew => Some(State::Bound),
            Step::Deprovision => Some(State::Empty),
            Step::Refuse => Some(State::Failed),
            Step::Resume | Step::Rest => None,
        }
    }

    #[test]
    fn the_diagram_in_the_docs_is_the_machine() {
        let mut arrows = Vec::new();
        for state in [State::Empty, State::Provisioned, State::Bound, State::Stale, State::Busy, State::Failed] {
            let mut steps = ACTIONS.map(|action| next(state, action)).to_vec();
            steps.dedup();
            for (step, to) in steps.into_iter().filter_map(|step| Some((step, after(step)?))) {
                let actions = ACTIONS.iter().filter(|action| next(state, **action) == step);
                let actions: Vec<_> = actions.map(|action| format!("{action:?}").to_lowercase()).collect();
                arrows.push(format!("{state:?} --> {to:?}: {} / {step:?}", actions.join(", ")));
            }
        }
        arrows.sort();
        arrows.dedup();

        let docs = include_str!("../../../docs/claims.md");
        let mut drawn: Vec<_> = docs.lines().map(str::trim).filter(|line| line.contains(" --> ")).collect();
        drawn.sort_unstable();
        assert_eq!(drawn, arrows);
    }

    #[test]
    fn every_action_comes_to_rest_from_every_state() {
        for start in [State::Empty, State::Provisioned, State::Bound, State::Stale] {
            for action in ACTIONS {
                let path: Vec<_> = std::iter::successors(Some(start), |it| after(next(*it, action))).take(9).collect();
                assert!(path.len() <= 3, "{action:?} goes through {path:?}");
            }
        }
    }
}

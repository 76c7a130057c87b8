//! The state machine: picks the next transition from a claim's state and its action.

use serde::Deserialize;

/// A claim's `action`. It is a desired state, not a command, so repeating it changes nothing.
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

/// A claim's state, derived from its record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// There is no instance.
    Empty,
    /// There is an instance, and no binding.
    Provisioned,
    /// The Secrets hold the binding's credentials.
    Bound,
    /// There is a binding, but a rotation is requested, or a Secret is missing or out of date.
    Stale,
    /// The broker may be working on something.
    Busy,
    /// The last step failed, and the claim has not been edited since.
    Failed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transition {
    Provision,
    Bind,
    /// Fetch the credentials again, or create a new binding and retire the old one.
    Renew,
    Unbind,
    Deprovision,
    /// Finish the operation in progress.
    Resume,
    /// Fail, because the action needs an instance and there is none.
    Refuse,
    Idle,
}

pub fn next(state: State, action: ClaimAction) -> Transition {
    use ClaimAction::{Bind, Create, Delete, Deprovision, Provision, Unbind};
    match (state, action) {
        (State::Busy, _) => Transition::Resume,
        (State::Failed, _) => Transition::Idle,

        (State::Empty, Provision | Create) => Transition::Provision,
        (State::Empty, Bind | Unbind) => Transition::Refuse,
        (State::Empty, Deprovision | Delete) => Transition::Idle,

        (State::Provisioned, Bind | Create) => Transition::Bind,
        (State::Provisioned, Provision | Unbind) => Transition::Idle,
        (State::Provisioned, Deprovision | Delete) => Transition::Deprovision,

        (State::Bound, Provision | Bind | Create) => Transition::Idle,
        (State::Stale, Provision | Bind | Create) => Transition::Renew,
        (State::Bound | State::Stale, Unbind | Deprovision | Delete) => Transition::Unbind,
    }
}

impl ClaimAction {
    /// Whether the action removes a binding or an instance.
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

    /// The state after a successful transition.
    fn after(transition: Transition) -> Option<State> {
        match transition {
            Transition::Provision | Transition::Unbind => Some(State::Provisioned),
            Transition::Bind | Transition::Renew => Some(State::Bound),
            Transition::Deprovision => Some(State::Empty),
            Transition::Refuse => Some(State::Failed),
            Transition::Resume | Transition::Idle => None,
        }
    }

    #[test]
    fn the_diagram_in_the_docs_matches_the_state_machine() {
        let mut arrows = Vec::new();
        for state in [State::Empty, State::Provisioned, State::Bound, State::Stale, State::Busy, State::Failed] {
            let mut transitions = ACTIONS.map(|action| next(state, action)).to_vec();
            transitions.dedup();
            for (transition, to) in
                transitions.into_iter().filter_map(|transition| Some((transition, after(transition)?)))
            {
                let actions = ACTIONS.iter().filter(|action| next(state, **action) == transition);
                let actions: Vec<_> = actions.map(|action| format!("{action:?}").to_lowercase()).collect();
                arrows.push(format!("{state:?} --> {to:?}: {} / {transition:?}", actions.join(", ")));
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
    fn every_action_becomes_idle_from_every_state() {
        for start in [State::Empty, State::Provisioned, State::Bound, State::Stale] {
            for action in ACTIONS {
                let path: Vec<_> = std::iter::successors(Some(start), |it| after(next(*it, action))).take(9).collect();
                assert!(path.len() <= 3, "{action:?} goes through {path:?}");
            }
        }
    }
}

//! What the Secret should hold next. Nothing here reads a clock or talks to a cluster.

use std::time::{Duration, SystemTime};

use super::Lifetimes;
use super::material::Material;
use crate::Error;
use crate::cert::{Cert, Leaf, Names};
use crate::issue::Authority;

/// No real case needs as many. A CA that cannot sign a valid certificate would ask for steps without end.
const MAX_STEPS: usize = 8;

/// Everything apart from the material that a decision depends on.
pub(super) struct Situation<'a> {
    pub now: SystemTime,
    pub names: &'a Names,
    /// The CAs that the live registration carries, and for how long this replica has seen exactly those.
    pub published: &'a [Cert],
    pub published_for: Duration,
    pub lifetimes: Lifetimes,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    CreateCa,
    IssueLeaf,
    AddNextCa,
    SwitchCa,
    StartGrace,
    DropRetired,
}

impl Situation<'_> {
    /// Makes up for a Secret that was deleted, damaged or replaced, from what this replica last saw in it.
    pub fn recover(&self, mut stored: Material, remembered: &Material) -> Material {
        if stored.ca.is_none() && remembered.ca.is_some() {
            let mut restored = remembered.clone();
            restored.retire(stored.bundle().cloned());
            return restored;
        }
        stored.leaf = stored.leaf.or_else(|| remembered.leaf.clone());
        // A replica that started just after a deletion has made another CA, while others still serve from ours.
        let ours = remembered.ca.iter().map(|ca| &ca.cert);
        stored.retire(ours.filter(|ca| self.published.contains(ca) && !ca.has_expired(self.now)).cloned());
        stored
    }

    /// Takes every step that is due, and returns them.
    pub fn advance(&self, material: &mut Material) -> Result<Vec<Step>, Error> {
        let mut steps = Vec::new();
        while let Some(step) = self.decide(material) {
            if steps.len() == MAX_STEPS {
                return Err(Error::Issue("the CA in the Secret signs no valid certificate; delete the Secret".into()));
            }
            self.take(step, material)?;
            steps.push(step);
        }
        Ok(steps)
    }

    fn decide(&self, material: &Material) -> Option<Step> {
        let next = material.next_ca.as_ref().map(|next| &next.cert);
        let Some(ca) = material.ca.as_ref().map(|ca| &ca.cert).filter(|ca| !ca.has_expired(self.now)) else {
            // With no CA left to serve from, waiting protects nothing.
            return Some(if next.is_some() { Step::SwitchCa } else { Step::CreateCa });
        };
        match next {
            Some(next) if next.has_expired(self.now) => return Some(Step::AddNextCa),
            Some(next) if self.has_settled(next) => return Some(Step::SwitchCa),
            None if ca.is_due(self.now) => return Some(Step::AddNextCa),
            _ => {}
        }
        if !material.leaf.as_ref().is_some_and(|leaf| self.is_good(leaf, ca)) {
            return Some(Step::IssueLeaf);
        }
        match material.retired_until {
            _ if material.retired.is_empty() => None,
            _ if material.retired.iter().all(|retired| retired.has_expired(self.now)) => Some(Step::DropRetired),
            None => Some(Step::StartGrace),
            Some(until) => (self.now >= until && self.has_settled(ca)).then_some(Step::DropRetired),
        }
    }

    fn has_settled(&self, ca: &Cert) -> bool {
        self.published.contains(ca) && self.published_for >= self.lifetimes.settle
    }

    fn is_good(&self, leaf: &Leaf, ca: &Cert) -> bool {
        let renewal_helps = leaf.cert.is_due(self.now) && leaf.cert.not_after < ca.not_after;
        !renewal_helps && leaf.cert.names.is_superset(self.names) && leaf.is_trusted_by([ca], self.now)
    }

    fn take(&self, step: Step, material: &mut Material) -> Result<(), Error> {
        let new_ca = || Authority::generate(self.now, self.lifetimes.ca);
        match step {
            Step::CreateCa => {
                material.ca = Some(new_ca()?);
                // Replicas that we know nothing of may be serving from what the registration trusts now.
                material.retire(self.published.iter().filter(|ca| !ca.has_expired(self.now)).cloned());
            }
            Step::IssueLeaf => {
                // Other replicas' names stay, or two with different names would undo each other's work.
                let names = material.leaf.iter().flat_map(|leaf| &leaf.cert.names).chain(self.names).cloned().collect();
                material.leaf =
                    material.ca.as_ref().map(|ca| ca.issue(&names, self.now, self.lifetimes.leaf)).transpose()?;
            }
            Step::AddNextCa => material.next_ca = Some(new_ca()?),
            Step::SwitchCa => {
                let old = std::mem::replace(&mut material.ca, material.next_ca.take());
                material.retire(old.map(|old| old.cert));
            }
            Step::StartGrace => material.retired_until = Some(self.now + self.lifetimes.grace),
            Step::DropRetired => material.retired.clear(),
        }
        Ok(())
    }

    /// Whether to go on with the served certificate, because the registration trusts it and not yet the stored one.
    pub fn should_hold(&self, served: &Leaf, material: &Material) -> bool {
        served.is_trusted_by(self.published, self.now)
            // Once its CA has left the bundle, our view of the registration is out of date, or soon will be.
            && served.is_trusted_by(material.bundle(), self.now)
            && !material.leaf.as_ref().is_some_and(|stored| stored.is_trusted_by(self.published, self.now))
    }
}

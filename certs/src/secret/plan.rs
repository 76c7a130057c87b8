//! Decides what the Secret should hold next. Nothing here reads a clock or talks to a cluster.

use std::time::{Duration, SystemTime};

use super::material::KeyMaterial;
use crate::cert::{Cert, Leaf, Names};
use crate::issue::Authority;
use crate::{Error, Lifetimes};

/// Stops an endless loop when the stored CA cannot sign a valid certificate. Normal cases need fewer steps.
const MAX_STEPS: usize = 8;

/// The inputs of a rotation decision, other than the Secret's content.
pub(super) struct Planner<'a> {
    pub now: SystemTime,
    pub names: &'a Names,
    /// The CAs in the registration's `caBundle`.
    pub published: &'a [Cert],
    /// How long this replica has seen that `caBundle` unchanged.
    pub published_for: Duration,
    pub lifetimes: Lifetimes,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum RotationStep {
    CreateCa,
    IssueLeaf,
    AddNextCa,
    SwitchCa,
    StartGrace,
    DropRetired,
}

impl Planner<'_> {
    /// Repairs a deleted, damaged or replaced Secret from the content that this replica last saw.
    pub fn recover(&self, mut stored: KeyMaterial, last_good: &KeyMaterial) -> KeyMaterial {
        if stored.ca.is_none() && last_good.ca.is_some() {
            let mut restored = last_good.clone();
            restored.retire(stored.bundle().cloned());
            return restored;
        }
        stored.leaf = stored.leaf.or_else(|| last_good.leaf.clone());
        // A replica that started just after the Secret was deleted makes a new CA. Keep trusting the previous CA, since
        // other replicas still serve its certificate.
        let ours = last_good.ca.iter().map(|ca| &ca.cert);
        stored.retire(ours.filter(|ca| self.published.contains(ca) && !ca.has_expired(self.now)).cloned());
        stored
    }

    /// Applies every step that is due, and returns those steps.
    pub fn advance(&self, material: &mut KeyMaterial) -> Result<Vec<RotationStep>, Error> {
        let mut steps = Vec::new();
        while let Some(step) = self.next_step(material) {
            if steps.len() == MAX_STEPS {
                return Err(Error::Issue("the CA in the Secret signs no valid certificate; delete the Secret".into()));
            }
            self.apply_step(step, material)?;
            steps.push(step);
        }
        Ok(steps)
    }

    fn next_step(&self, material: &KeyMaterial) -> Option<RotationStep> {
        let next = material.next_ca.as_ref().map(|next| &next.cert);
        let Some(ca) = material.ca.as_ref().map(|ca| &ca.cert).filter(|ca| !ca.has_expired(self.now)) else {
            // There is no valid CA, so there is no reason to wait for the next one to propagate.
            return Some(if next.is_some() { RotationStep::SwitchCa } else { RotationStep::CreateCa });
        };
        match next {
            Some(next) if next.has_expired(self.now) => return Some(RotationStep::AddNextCa),
            Some(next) if self.is_propagated(next) => return Some(RotationStep::SwitchCa),
            None if ca.needs_renewal(self.now) => return Some(RotationStep::AddNextCa),
            _ => {}
        }
        if !material.leaf.as_ref().is_some_and(|leaf| self.is_current(leaf, ca)) {
            return Some(RotationStep::IssueLeaf);
        }
        match material.retired_until {
            _ if material.retired.is_empty() => None,
            _ if material.retired.iter().all(|retired| retired.has_expired(self.now)) => {
                Some(RotationStep::DropRetired)
            }
            None => Some(RotationStep::StartGrace),
            Some(until) => (self.now >= until && self.is_propagated(ca)).then_some(RotationStep::DropRetired),
        }
    }

    fn is_propagated(&self, ca: &Cert) -> bool {
        self.published.contains(ca) && self.published_for >= self.lifetimes.settle
    }

    fn is_current(&self, leaf: &Leaf, ca: &Cert) -> bool {
        let renewal_helps = leaf.cert.needs_renewal(self.now) && leaf.cert.not_after < ca.not_after;
        !renewal_helps && leaf.cert.names.is_superset(self.names) && leaf.is_trusted_by([ca], self.now)
    }

    fn apply_step(&self, step: RotationStep, material: &mut KeyMaterial) -> Result<(), Error> {
        let new_ca = || Authority::generate(self.now, self.lifetimes.ca);
        match step {
            RotationStep::CreateCa => {
                material.ca = Some(new_ca()?);
                // Other replicas may still serve certificates from the CAs that the registration trusts now.
                material.retire(self.published.iter().filter(|ca| !ca.has_expired(self.now)).cloned());
            }
            RotationStep::IssueLeaf => {
                // Keep the existing names, or replicas with different names would keep reissuing the certificate.
                let names = material.leaf.iter().flat_map(|leaf| &leaf.cert.names).chain(self.names).cloned().collect();
                material.leaf =
                    material.ca.as_ref().map(|ca| ca.issue(&names, self.now, self.lifetimes.leaf)).transpose()?;
            }
            RotationStep::AddNextCa => material.next_ca = Some(new_ca()?),
            RotationStep::SwitchCa => {
                let old = std::mem::replace(&mut material.ca, material.next_ca.take());
                material.retire(old.map(|old| old.cert));
            }
            RotationStep::StartGrace => material.retired_until = Some(self.now + self.lifetimes.grace),
            RotationStep::DropRetired => material.retired.clear(),
        }
        Ok(())
    }

    /// Whether to keep serving the current certificate, because the registration trusts it but not yet the stored one.
    pub fn should_keep_serving(&self, served: &Leaf, material: &KeyMaterial) -> bool {
        served.is_trusted_by(self.published, self.now)
            // If its CA is no longer in the Secret, the registration is about to stop trusting it.
            && served.is_trusted_by(material.bundle(), self.now)
            && !material.leaf.as_ref().is_some_and(|stored| stored.is_trusted_by(self.published, self.now))
    }
}

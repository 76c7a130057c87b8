//! Why a plugin gave no reply.

use std::fmt;

use crate::{AnySource, Path, Resource};

/// The result of a plugin call or a cluster read.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a plugin gave no reply. Whatever it recorded before the error is discarded.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The object is wrong, in one or more places.
    #[error("{}", .0.iter().map(Refusal::to_string).collect::<Vec<_>>().join("\n"))]
    Refused(Vec<Refusal>),
    /// podsmith could not check the object. The request is denied, and the error is logged.
    #[error("{0}")]
    Failed(String),
    /// A cache miss. Pass it on with `?`: the core fetches what is missing and calls the plugin again.
    #[error("{0} has not been read yet")]
    Miss(Miss),
}

impl Error {
    /// `Ok` for no refusals, so that a plugin can collect every mistake before it answers.
    pub fn unless_empty(refusals: Vec<Refusal>) -> Result<()> {
        if refusals.is_empty() { Ok(()) } else { Err(Self::Refused(refusals)) }
    }
}

/// One mistake in what a user wrote: where it is, what is wrong, and what to do about it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Refusal {
    /// The field, from the root of the pod or config that was read.
    pub field: Path,
    /// What is wrong with it.
    pub problem: String,
    /// How to fix it. Empty only if `problem` already says so.
    pub fix: String,
}

impl Refusal {
    /// Reads as `field: problem; fix`.
    pub fn new(field: Path, problem: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { field, problem: problem.into(), fix: fix.into() }
    }

    /// The same refusal, with `parent` put in front of its field.
    #[must_use]
    pub fn under(self, parent: &Path) -> Self {
        Self { field: parent.join(&self.field), ..self }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.field.is_root() {
            write!(f, "{}: ", self.field)?;
        }
        f.write_str(&self.problem)?;
        if !self.fix.is_empty() {
            write!(f, "; {}", self.fix)?;
        }
        Ok(())
    }
}

impl std::error::Error for Refusal {}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(vec![refusal])
    }
}

/// A cache miss: what the core has to fetch before the read can succeed.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Miss {
    /// One object.
    Object {
        /// Its source.
        source: &'static AnySource,
        /// Its namespace.
        namespace: String,
        /// Its name.
        name: String,
    },
    /// The first listing of a watch.
    Listing(&'static AnySource),
    /// Whether a kind is served.
    Kind(Resource),
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Object { source, namespace, name } if namespace.is_empty() => {
                write!(f, "{} {name}", source.resource.kind)
            }
            Self::Object { source, namespace, name } => write!(f, "{} {namespace}/{name}", source.resource.kind),
            Self::Listing(source) => write!(f, "the list of {}", source.resource),
            Self::Kind(resource) => write!(f, "the API of {resource}"),
        }
    }
}

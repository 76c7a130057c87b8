//! A path in a JSON document, for patches and for messages.

use std::borrow::Cow;
use std::fmt;

use serde_json::Value;

use crate::json::Lookup;

/// Builds a [`Path`] from keys, indexes and [`named`] list items.
///
/// ```
/// use podsmith_api::{named, path};
///
/// let image = path!["spec", "containers", named("app"), "image"];
/// assert_eq!(image.to_string(), "spec.containers[app].image");
/// ```
#[macro_export]
macro_rules! path {
    ($($segment:expr),* $(,)?) => {
        $crate::Path::from(vec![$($crate::Segment::from($segment)),*])
    };
}

/// A path in a document. Keys are plain text: nothing in them is ever read as syntax.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Path(Vec<Segment>);

/// One step of a [`Path`].
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Segment {
    /// A key of a map.
    Key(Cow<'static, str>),
    /// A position in a list.
    Index(usize),
    /// The list item whose `name` is this, at whatever index it has when the patch is applied.
    Named(String),
}

/// The list item that has this `name`.
pub fn named(name: impl Into<String>) -> Segment {
    Segment::Named(name.into())
}

impl Path {
    /// This path, one step further.
    #[must_use]
    pub fn child(&self, segment: impl Into<Segment>) -> Self {
        let mut segments = Vec::with_capacity(self.0.len() + 1);
        segments.extend_from_slice(&self.0);
        segments.push(segment.into());
        Self(segments)
    }

    /// This path, followed by another.
    #[must_use]
    pub fn join(&self, rest: &Path) -> Self {
        Self([self.segments(), rest.segments()].concat())
    }

    /// Its steps, from the root.
    pub fn segments(&self) -> &[Segment] {
        &self.0
    }

    /// Whether it has no steps.
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// The value at this path in a document.
    pub fn find<'v>(&self, root: &'v Value) -> Option<&'v Value> {
        self.0.iter().try_fold(root, |value, segment| segment.find(value))
    }
}

impl Segment {
    /// What this step leads to from a value.
    pub fn find<'v>(&self, value: &'v Value) -> Option<&'v Value> {
        match self {
            Self::Key(key) => value.get(key.as_ref()),
            Self::Index(_) | Self::Named(_) => value.get(self.position(value.as_array()?)?),
        }
    }

    /// The position in a list that this step means.
    pub fn position(&self, list: &[Value]) -> Option<usize> {
        match self {
            Self::Key(_) => None,
            Self::Index(index) => (*index < list.len()).then_some(*index),
            Self::Named(name) => list.iter().position(|item| item.at("name") == name),
        }
    }
}

impl From<Vec<Segment>> for Path {
    fn from(segments: Vec<Segment>) -> Self {
        Self(segments)
    }
}

impl From<&'static str> for Segment {
    fn from(key: &'static str) -> Self {
        Self::Key(Cow::Borrowed(key))
    }
}

impl From<String> for Segment {
    fn from(key: String) -> Self {
        Self::Key(Cow::Owned(key))
    }
}

impl From<&String> for Segment {
    fn from(key: &String) -> Self {
        Self::Key(Cow::Owned(key.clone()))
    }
}

impl From<usize> for Segment {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

/// As Kubernetes writes fields: `metadata.labels[podsmith.dev/executor]`, `spec.volumes[0].csi`.
impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_word = |key: &str| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
        for (position, segment) in self.0.iter().enumerate() {
            match segment {
                Segment::Key(key) if is_word(key) && position == 0 => f.write_str(key)?,
                Segment::Key(key) if is_word(key) => write!(f, ".{key}")?,
                Segment::Key(key) => write!(f, "[{}]", key.escape_debug())?,
                Segment::Named(name) => write!(f, "[{}]", name.escape_debug())?,
                Segment::Index(index) => write!(f, "[{index}]")?,
            }
        }
        Ok(())
    }
}

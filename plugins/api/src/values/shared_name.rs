//! A name that several caches hold.

use std::borrow::Borrow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;

use internment::ArcIntern;

/// An object's name, stored once however many caches have it. Use it in a [`Cached`](crate::Cached) pod: the cache's
/// key is one too.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SharedName(ArcIntern<str>);

impl From<&str> for SharedName {
    fn from(name: &str) -> Self {
        Self(name.into())
    }
}

impl Deref for SharedName {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for SharedName {
    fn borrow(&self) -> &str {
        self
    }
}

/// By its text, as `Borrow` requires. `ArcIntern` hashes the address.
impl Hash for SharedName {
    fn hash<H: Hasher>(&self, state: &mut H) {
        str::hash(self, state);
    }
}

impl fmt::Display for SharedName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self)
    }
}

impl fmt::Debug for SharedName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        str::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeSet, HashSet};

    use super::*;

    #[test]
    fn equal_names_share_their_text_and_collections_find_them_by_it() {
        let names = ["b", "a", "b"].map(SharedName::from);
        assert_eq!(names[0].as_ptr(), names[2].as_ptr());
        assert!(HashSet::from(names.clone()).contains("a"));
        assert!(BTreeSet::from(names).iter().map(|name| &**name).eq(["a", "b"]));
    }
}

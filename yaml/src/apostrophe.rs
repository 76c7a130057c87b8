//! kubectl reads `\'` in double quotes as an apostrophe, but YAML has no such escape and the parser refuses it.
//!
//! Only the parser knows which text is in double quotes. So that backslash is replaced by a placeholder everywhere
//! before parsing, and each scalar then drops the placeholder or gets its backslash back.

use std::borrow::Cow;

/// A private-use character.
const PLACEHOLDER: char = '\u{10fffd}';

/// The text with the placeholder in place of each backslash that would escape an apostrophe. `None` if there is no
/// need, or if the text already has that character.
pub(crate) fn mask(text: &str) -> Option<String> {
    if !text.contains(r"\'") || text.contains(PLACEHOLDER) {
        return None;
    }
    let mut masked = String::with_capacity(text.len());
    for part in text.split_inclusive('\'') {
        match part.strip_suffix(r"\'") {
            // After an odd number of backslashes, this one is itself escaped.
            Some(before) if (before.len() - before.trim_end_matches('\\').len()).is_multiple_of(2) => {
                masked.push_str(before);
                masked.extend([PLACEHOLDER, '\'']);
            }
            _ => masked.push_str(part),
        }
    }
    Some(masked)
}

/// Undoes [`mask`] in a scalar's value.
pub(crate) fn unmask(value: &mut Cow<'_, str>, is_double_quoted: bool) {
    if value.contains(PLACEHOLDER) {
        *value = value.replace(PLACEHOLDER, if is_double_quoted { "" } else { r"\" }).into();
    }
}

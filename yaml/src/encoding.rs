//! Decodes a file's bytes.

use std::borrow::Cow;

use crate::Error;

/// Decodes UTF-8, with or without a byte-order mark, or UTF-16 with one, which is what PowerShell's `>` writes.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Error> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if !is_malformed {
        return Ok(text);
    }
    // The decoder replaces malformed bytes with U+FFFD, which gives the error its position.
    let before = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
    let line = before.matches('\n').count() + 1;
    let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
    Err(Error::at(line, column, format!("this character is not valid {}; save the file as UTF-8", encoding.name())))
}

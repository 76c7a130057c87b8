//! A cursor over JSON text, so that each part of a review can be parsed, borrowed as text or skipped.

use std::borrow::Cow;

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, LinePosition, Peek};
use serde_json::{Map, Value};

use super::BadReview;

const MAX_DEPTH: usize = 128;

pub type ReadResult<T> = Result<T, Box<ReadError>>;

/// Why the text cannot be read.
pub enum ReadError {
    Syntax(JiterError),
    TooDeep,
    Mistyped { field: &'static str, expected: &'static str },
}

impl From<JiterError> for Box<ReadError> {
    #[cold]
    fn from(error: JiterError) -> Self {
        let is_too_deep = error.error_type == JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded);
        Box::new(if is_too_deep { ReadError::TooDeep } else { ReadError::Syntax(error) })
    }
}

pub struct Cursor<'a> {
    /// The text that `jiter` is reading. [`skip_flat_list`](Self::skip_flat_list) restarts both further on.
    text: &'a str,
    jiter: Jiter<'a>,
}

/// Reads a text that holds one value.
pub fn read<'a, T>(text: &'a str, value: impl FnOnce(&mut Cursor<'a>) -> ReadResult<T>) -> Result<T, BadReview> {
    let mut cursor = Cursor::new(text);
    let whole = value(&mut cursor).and_then(|value| Ok(cursor.jiter.finish().map(|()| value)?));
    whole.map_err(|error| {
        BadReview(match *error {
            ReadError::Syntax(JiterError { error_type, index }) => {
                let position = LinePosition::find(text.as_bytes(), text.len() - cursor.text.len() + index);
                format!("the body is not valid JSON: {error_type} at {position}")
            }
            ReadError::TooDeep => format!("the body is nested too deeply; the limit is {MAX_DEPTH} levels"),
            ReadError::Mistyped { field, expected } => {
                format!("the body is not an AdmissionReview: expected {expected} as {field}")
            }
        })
    })
}

impl<'a> Cursor<'a> {
    fn new(text: &'a str) -> Self {
        Self { text, jiter: Jiter::new(text.as_bytes()) }
    }

    /// `None` for `null`.
    pub fn optional<T>(&mut self, value: impl FnOnce(&mut Self) -> ReadResult<T>) -> ReadResult<Option<T>> {
        if self.null()? { Ok(None) } else { value(self).map(Some) }
    }

    /// Calls `each` for every key of a map, and `each` has to consume that key's value. `null` counts as an empty map.
    pub fn entries(
        &mut self,
        field: &'static str,
        expected: &'static str,
        mut each: impl FnMut(&mut Self, &str) -> ReadResult<()>,
    ) -> ReadResult<()> {
        if self.null()? {
            return Ok(());
        }
        self.expect(|next| next == Peek::Object, field, expected)?;
        let mut next = self.jiter.known_object()?.map(|key| borrowed(self.text, key));
        while let Some(key) = next {
            each(self, &key)?;
            next = self.jiter.next_key()?.map(|key| borrowed(self.text, key));
        }
        Ok(())
    }

    /// A string; empty for `null`.
    pub fn string(&mut self, field: &'static str) -> ReadResult<Cow<'a, str>> {
        if self.null()? {
            return Ok(Cow::default());
        }
        self.expect(|next| next == Peek::String, field, "a string")?;
        Ok(borrowed(self.text, self.jiter.known_str()?))
    }

    pub fn boolean(&mut self, field: &'static str) -> ReadResult<bool> {
        self.expect(|next| next == Peek::True || next == Peek::False, field, "true or false")?;
        Ok(self.jiter.next_bool()?)
    }

    pub fn value(&mut self) -> ReadResult<Value> {
        let next = self.jiter.peek()?;
        self.build(next, MAX_DEPTH)
    }

    /// Checks a value's syntax, and returns its text.
    pub fn text(&mut self) -> ReadResult<&'a str> {
        let next = self.jiter.peek()?;
        let start = self.jiter.current_index();
        self.jiter.known_skip(next)?;
        Ok(self.text.get(start..self.jiter.current_index()).unwrap_or_default())
    }

    pub fn skip(&mut self) -> ReadResult<()> {
        Ok(self.jiter.next_skip()?)
    }

    /// As [`skip`](Self::skip), but a list with no nested list is skipped without a syntax check, at a thirtieth of the
    /// cost.
    pub fn skip_flat_list(&mut self) -> ReadResult<()> {
        let is_list = self.jiter.peek()? == Peek::Array;
        let inside = self.text.get(self.jiter.current_index() + 1..).filter(|_| is_list);
        match inside.and_then(after_flat_list) {
            Some(rest) => *self = Self::new(rest),
            None => self.skip()?,
        }
        Ok(())
    }

    /// Consumes a `null`, and returns whether there was one.
    fn null(&mut self) -> ReadResult<bool> {
        let is_null = self.jiter.peek()? == Peek::Null;
        if is_null {
            self.jiter.known_null()?;
        }
        Ok(is_null)
    }

    fn expect(&mut self, fits: impl Fn(Peek) -> bool, field: &'static str, expected: &'static str) -> ReadResult<()> {
        if fits(self.jiter.peek()?) {
            return Ok(());
        }
        // If this is not valid JSON, report the syntax error and not the type.
        self.skip()?;
        Err(Box::new(ReadError::Mistyped { field, expected }))
    }

    fn build(&mut self, next: Peek, levels_left: usize) -> ReadResult<Value> {
        let below = || levels_left.checked_sub(1).ok_or_else(|| Box::new(ReadError::TooDeep));
        Ok(match next {
            Peek::String => Value::String(self.jiter.known_str()?.to_owned()),
            Peek::Object => {
                let (mut map, below) = (Map::new(), below()?);
                let mut key = self.jiter.known_object()?.map(str::to_owned);
                while let Some(name) = key {
                    let next = self.jiter.peek()?;
                    map.insert(name, self.build(next, below)?);
                    key = self.jiter.next_key()?.map(str::to_owned);
                }
                Value::Object(map)
            }
            Peek::Array => {
                let (mut list, below) = (Vec::new(), below()?);
                let mut item = self.jiter.known_array()?;
                while let Some(next) = item {
                    list.push(self.build(next, below)?);
                    item = self.jiter.array_step()?;
                }
                Value::Array(list)
            }
            Peek::True | Peek::False => Value::Bool(self.jiter.known_bool(next)?),
            Peek::Null => self.jiter.known_null().map(|()| Value::Null)?,
            _ => {
                let index = self.jiter.current_index();
                let error_type = JiterErrorType::JsonError(JsonErrorType::NumberOutOfRange);
                Value::Number(self.text()?.parse().map_err(|_| JiterError { error_type, index })?)
            }
        })
    }
}

/// jiter's strings live only until its next call. One with no escapes is a slice of `text`, so borrow it from there.
fn borrowed<'a>(text: &'a str, string: &str) -> Cow<'a, str> {
    let start = string.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
    let part = text.get(start..).and_then(|rest| rest.get(..string.len()));
    part.map_or_else(|| Cow::Owned(string.to_owned()), Cow::Borrowed)
}

/// The text after a list whose `[` came just before `text`. `None` unless the next square bracket is certain to close
/// that list.
fn after_flat_list(text: &str) -> Option<&str> {
    let bytes = text.as_bytes();
    let end = memchr::memchr2(b'[', b']', bytes).filter(|end| bytes[*end] == b']')?;
    // If only quotes are escaped, each backslash cancels one quote. The loop has no branch, so that it is vectorised.
    let (mut in_string, mut has_other_escape) = (false, false);
    for (byte, next) in bytes[..end].iter().zip(&bytes[1..]) {
        in_string ^= (*byte == b'"') | (*byte == b'\\');
        has_other_escape |= (*byte == b'\\') & (*next != b'"');
    }
    text.get(end + 1..).filter(|_| !in_string && !has_other_escape)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_accepts_and_rejects_what_serde_json_does() {
        let good = r#" {"a\u0062\n": [1, -0, 1.5e3, 18446744073709551615, 1e-400, "\ud83d\ude00é\/"], "": {"x": 1, "x": null}} "#;
        let texts = [good, "true", "[]", "1e999", "01", "[1,]", "{1: 2}", "\"\\ud83d\"", "\"\t\"", "NaN", "1 2", ""];
        for text in texts {
            assert_eq!(read(text, Cursor::value).ok(), serde_json::from_str(text).ok(), "{text}");
        }
    }

    #[test]
    fn values_nest_128_levels_deep() {
        let nested = |levels| read(&("[".repeat(levels) + &"]".repeat(levels)), Cursor::value).map(drop);
        assert!(nested(128).is_ok());
        assert!(nested(129).unwrap_err().0.contains("the limit is 128 levels"));
    }

    #[test]
    fn skipping_a_list_stops_at_its_end_whatever_its_strings_hold() {
        let pieces = ["a", "]", "[", "\"", "\\", "\n", "é"];
        for number in 0..pieces.len().pow(4) {
            let [a, b, c, d] = [0, 1, 2, 3].map(|place| pieces[number / pieces.len().pow(place) % pieces.len()]);
            let text =
                serde_json::json!({"list": [{format!("{a}{b}"): format!("{c}{d}")}, a], "then": "]"}).to_string();
            let mut then = Cow::default();
            let each = |cursor: &mut Cursor<'_>, key: &str| match key {
                "list" => cursor.skip_flat_list(),
                _ => cursor.string("then").map(|text| then = text.into_owned().into()),
            };
            read(&text, |cursor| cursor.entries("it", "a map", each)).expect(&text);
            assert_eq!(then, "]", "{text}");
        }
        assert_eq!(after_flat_list(r#"{"k:{\"name\":\"app\"}":{}}],rest"#), Some(",rest"));
    }

    #[test]
    fn an_error_after_a_skipped_list_has_its_position_in_the_whole_text() {
        let jump = |cursor: &mut Cursor<'_>| cursor.entries("it", "a map", |cursor, _| cursor.skip_flat_list());
        assert!(read("{\"a\": [{}],\n \"b\" 1}", jump).unwrap_err().0.ends_with("line 2 column 6"));
    }
}

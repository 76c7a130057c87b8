//! A cursor over JSON text, so that each part of a review is built, borrowed or passed over as it deserves.

use std::borrow::Cow;

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, LinePosition, Peek};
use serde_json::{Map, Value};

use super::BadReview;

const DEEPEST: usize = 128;

pub type Read<T> = Result<T, Box<Fault>>;

/// Why the text cannot be read.
pub enum Fault {
    Syntax(JiterError),
    TooDeep,
    Mistyped { field: &'static str, expected: &'static str },
}

impl From<JiterError> for Box<Fault> {
    #[cold]
    fn from(error: JiterError) -> Self {
        let is_too_deep = error.error_type == JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded);
        Box::new(if is_too_deep { Fault::TooDeep } else { Fault::Syntax(error) })
    }
}

pub struct Cursor<'a> {
    /// What `jiter` is reading: the text from the last jump on.
    text: &'a str,
    jiter: Jiter<'a>,
}

/// Reads a text that holds one value.
pub fn read<'a, T>(text: &'a str, value: impl FnOnce(&mut Cursor<'a>) -> Read<T>) -> Result<T, BadReview> {
    let mut cursor = Cursor::new(text);
    let whole = value(&mut cursor).and_then(|value| Ok(cursor.jiter.finish().map(|()| value)?));
    whole.map_err(|fault| {
        BadReview(match *fault {
            Fault::Syntax(JiterError { error_type, index }) => {
                let position = LinePosition::find(text.as_bytes(), text.len() - cursor.text.len() + index);
                format!("the body is not valid JSON: {error_type} at {position}")
            }
            Fault::TooDeep => format!("the body is nested too deeply; the limit is {DEEPEST} levels"),
            Fault::Mistyped { field, expected } => {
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
    pub fn optional<T>(&mut self, value: impl FnOnce(&mut Self) -> Read<T>) -> Read<Option<T>> {
        if self.null()? { Ok(None) } else { value(self).map(Some) }
    }

    /// Calls `each` at the value of every key of a map, or of none for `null`. It has to read that value.
    pub fn entries(
        &mut self,
        field: &'static str,
        expected: &'static str,
        mut each: impl FnMut(&mut Self, &str) -> Read<()>,
    ) -> Read<()> {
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
    pub fn string(&mut self, field: &'static str) -> Read<Cow<'a, str>> {
        if self.null()? {
            return Ok(Cow::default());
        }
        self.expect(|next| next == Peek::String, field, "a string")?;
        Ok(borrowed(self.text, self.jiter.known_str()?))
    }

    pub fn boolean(&mut self, field: &'static str) -> Read<bool> {
        self.expect(|next| next == Peek::True || next == Peek::False, field, "true or false")?;
        Ok(self.jiter.next_bool()?)
    }

    pub fn value(&mut self) -> Read<Value> {
        let next = self.jiter.peek()?;
        self.build(next, DEEPEST)
    }

    /// Checks a value's syntax, and returns its text.
    pub fn text(&mut self) -> Read<&'a str> {
        let next = self.jiter.peek()?;
        let start = self.jiter.current_index();
        self.jiter.known_skip(next)?;
        Ok(self.text.get(start..self.jiter.current_index()).unwrap_or_default())
    }

    pub fn skip(&mut self) -> Read<()> {
        Ok(self.jiter.next_skip()?)
    }

    /// As [`skip`](Self::skip), but a list with no list inside is jumped over unchecked, at a thirtieth of the cost.
    pub fn skip_flat_list(&mut self) -> Read<()> {
        let is_list = self.jiter.peek()? == Peek::Array;
        let inside = self.text.get(self.jiter.current_index() + 1..).filter(|_| is_list);
        match inside.and_then(after_flat_list) {
            Some(rest) => *self = Self::new(rest),
            None => self.skip()?,
        }
        Ok(())
    }

    /// Passes over a `null`, and returns whether there was one.
    fn null(&mut self) -> Read<bool> {
        let is_null = self.jiter.peek()? == Peek::Null;
        if is_null {
            self.jiter.known_null()?;
        }
        Ok(is_null)
    }

    fn expect(&mut self, fits: impl Fn(Peek) -> bool, field: &'static str, expected: &'static str) -> Read<()> {
        if fits(self.jiter.peek()?) {
            return Ok(());
        }
        // What is no value at all is an error of syntax.
        self.skip()?;
        Err(Box::new(Fault::Mistyped { field, expected }))
    }

    fn build(&mut self, next: Peek, levels_left: usize) -> Read<Value> {
        let below = || levels_left.checked_sub(1).ok_or_else(|| Box::new(Fault::TooDeep));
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

/// jiter lends a string only until its next step, though one with no escape is a part of the text.
fn borrowed<'a>(text: &'a str, string: &str) -> Cow<'a, str> {
    let start = string.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
    let part = text.get(start..).and_then(|rest| rest.get(..string.len()));
    part.map_or_else(|| Cow::Owned(string.to_owned()), Cow::Borrowed)
}

/// What follows a list whose `[` came just before `text`, if the next square bracket is sure to be its end.
fn after_flat_list(text: &str) -> Option<&str> {
    let bytes = text.as_bytes();
    let end = memchr::memchr2(b'[', b']', bytes).filter(|end| bytes[*end] == b']')?;
    // While only quotes are escaped, each backslash cancels one. With no branch in it, the loop is vectorised.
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
    fn it_builds_what_serde_json_would_and_refuses_the_same() {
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
    fn a_jump_over_a_list_lands_at_its_end_whatever_its_strings_hold() {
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
    fn a_mistake_after_a_jump_has_its_place_in_the_whole_text() {
        let jump = |cursor: &mut Cursor<'_>| cursor.entries("it", "a map", |cursor, _| cursor.skip_flat_list());
        assert!(read("{\"a\": [{}],\n \"b\" 1}", jump).unwrap_err().0.ends_with("line 2 column 6"));
    }
}

//! Resolves scalars to values as kubectl does.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::error::quote;

/// A scalar's type, with its value unless it is text.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum ScalarKind {
    Null,
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text,
}

/// The type of a scalar that has no quotes.
pub(crate) fn classify(text: &str) -> ScalarKind {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => ScalarKind::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => ScalarKind::Bool(true),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => ScalarKind::Bool(false),
        ".nan" | ".NaN" | ".NAN" => ScalarKind::Float(f64::NAN),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => ScalarKind::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => ScalarKind::Float(f64::NEG_INFINITY),
        _ if text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) && !text.starts_with("._") => {
            let digits = text.replace('_', "");
            let float = || digits.parse().ok().filter(|float: &f64| float.is_finite()).map(ScalarKind::Float);
            integer(&digits).or_else(float).unwrap_or(ScalarKind::Text)
        }
        _ => ScalarKind::Text,
    }
}

fn integer(text: &str) -> Option<ScalarKind> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let size = u64::from_str_radix(digits, radix).ok()?;
    let signed = if text.starts_with('-') { -i128::from(size) } else { i128::from(size) };
    Some(i64::try_from(signed).map_or(ScalarKind::Float(signed as f64), ScalarKind::Integer))
}

/// A finite float as JSON. kubectl prints it and reads it again, so a whole one becomes an integer.
pub(crate) fn number(float: f64) -> Value {
    float.to_string().parse::<i64>().map_or_else(|_| Value::from(float), Value::from)
}

/// A scalar as it was written.
pub(crate) struct Scalar<'a> {
    pub text: &'a str,
    pub quoted: bool,
    /// `int` for `!!int`; empty for a tag that YAML does not define.
    pub tag: Option<&'a str>,
}

impl Scalar<'_> {
    pub fn is_merge_key(&self) -> bool {
        self.text == "<<" && self.tag.map_or(!self.quoted, |tag| tag == "merge")
    }

    pub fn value(&self) -> Result<Value, String> {
        Ok(match self.kind()? {
            ScalarKind::Null => Value::Null,
            ScalarKind::Bool(flag) => flag.into(),
            ScalarKind::Integer(integer) => integer.into(),
            ScalarKind::Float(float) if float.is_finite() => number(float),
            ScalarKind::Float(_) => return Err(format!("JSON has no number {}; put it in quotes", self.text)),
            ScalarKind::Text => self.string()?.into(),
        })
    }

    /// The scalar as a JSON key, as kubectl converts it: `on` becomes "true", and `0x10` becomes "16".
    pub fn key(&self) -> Result<String, String> {
        Ok(match self.kind()? {
            ScalarKind::Null => return Err("a key is empty or null; give it a name, or put it in quotes".into()),
            ScalarKind::Bool(flag) => flag.to_string(),
            ScalarKind::Integer(integer) => integer.to_string(),
            ScalarKind::Float(float) => float_key(float as f32),
            ScalarKind::Text => self.string()?,
        })
    }

    fn kind(&self) -> Result<ScalarKind, String> {
        match self.tag {
            None if !self.quoted => Ok(classify(self.text)),
            Some(tag @ ("null" | "bool" | "int" | "float")) => match (tag, classify(self.text)) {
                ("null", kind @ ScalarKind::Null)
                | ("bool", kind @ ScalarKind::Bool(_))
                | ("int" | "float", kind @ ScalarKind::Integer(_))
                | ("float", kind @ ScalarKind::Float(_)) => Ok(kind),
                _ => Err(format!("{} is not a !!{tag}; remove the tag", quote(self.text))),
            },
            _ => Ok(ScalarKind::Text),
        }
    }

    fn string(&self) -> Result<String, String> {
        if self.tag != Some("binary") {
            return Ok(self.text.into());
        }
        let bytes = BASE64_STANDARD.decode(self.text.replace(['\r', '\n'], ""));
        Ok(String::from_utf8_lossy(&bytes.map_err(|_| "a !!binary value must be base64")?).into())
    }
}

/// Formats a float key as kubectl does, with Go's shortest `%g`.
fn float_key(float: f32) -> String {
    let scientific = format!("{float:e}");
    match scientific.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((_, -4..6)) => float.to_string(),
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None => scientific.to_lowercase().replace("inf", ".inf").replace("nan", ".nan"),
    }
}

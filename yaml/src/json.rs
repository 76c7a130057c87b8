//! Reads concatenated JSON objects, which kubectl accepts although they are not valid YAML.

use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value};

use crate::{Document, Error, scalar};

/// Whether the text opens like a JSON object. It may still turn out to be YAML.
pub(crate) fn starts_like_object(text: &str) -> bool {
    text.trim_start().strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with(['"', '}']))
}

pub(crate) fn documents(text: &str, first_line: usize) -> Result<Vec<Document>, Error> {
    let mut stream = Deserializer::from_str(text).into_iter::<Value>();
    let mut documents = Vec::new();
    let (mut line, mut counted) = (first_line, 0);
    loop {
        let start = text.len() - text[stream.byte_offset()..].trim_start().len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        let Some(value) = stream.next() else { return Ok(documents) };
        let mut value = value.map_err(|error| to_error(&error, first_line))?;
        normalize_numbers(&mut value);
        if !value.is_null() {
            documents.push(Document { value, line });
        }
    }
}

/// The JSON object that starts on the text's first line. That line may begin with the previous object's closing brace.
pub(crate) fn first_object(text: &str) -> Option<&str> {
    let text = text.trim_start_matches([' ', '\t', '}']);
    let mut stream = Deserializer::from_str(text).into_iter::<IgnoredAny>();
    (starts_like_object(text) && stream.next()?.is_ok()).then(|| &text[..stream.byte_offset()])
}

fn normalize_numbers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(normalize_numbers),
        Value::Object(entries) => entries.values_mut().for_each(normalize_numbers),
        Value::Number(number) if !number.is_i64() => {
            if let Some(float) = number.as_f64() {
                *value = scalar::number(float);
            }
        }
        _ => {}
    }
}

fn to_error(error: &serde_json::Error, first_line: usize) -> Error {
    let text = error.to_string();
    let problem = if error.is_eof() {
        "it ends before every bracket and quote is closed"
    } else {
        text.rsplit_once(" at line ").map_or(&*text, |(problem, _)| problem)
    };
    Error::at(first_line + error.line().saturating_sub(1), error.column().max(1), format!("invalid JSON: {problem}"))
}

//! A profile's parameter, and the values that it takes.

use podsmith_api::{Path, Refusal, path};
use regex::Regex;
use serde_json::Value;

use crate::config::{FuseParameter, ParameterType};

const MAX_LENGTH: usize = 4096;

pub struct Parameter {
    /// The daemon's variable that holds it.
    pub variable: String,
    pub default: Option<String>,
    /// The description in brackets, or nothing.
    pub hint: String,
    kind: ParameterType,
    pattern: Option<(String, Regex)>,
    choices: Vec<String>,
    minimum: Option<i64>,
    maximum: Option<i64>,
}

impl Parameter {
    pub fn new(name: &str, config: &FuseParameter) -> Result<Self, Refusal> {
        if name == "profile" || name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        {
            let fix = "use letters, digits, - and _, and not \"profile\"";
            return Err(Refusal::new(Path::default(), "cannot name a parameter", fix));
        }
        if config.kind != ParameterType::Integer && config.minimum.or(config.maximum).is_some() {
            return Err(Refusal::new(path!["type"], "only an integer has a minimum or maximum", "write integer"));
        }
        if config.minimum.zip(config.maximum).is_some_and(|(minimum, maximum)| minimum > maximum) {
            return Err(Refusal::new(path!["minimum"], "is above the maximum", "lower it"));
        }
        let choice = |(index, value)| scalar(value, path!["enum", index]);
        let parameter = Self {
            variable: format!("PARAM_{}", name.to_ascii_uppercase().replace('-', "_")),
            default: config.default.as_ref().map(|value| scalar(value, path!["default"])).transpose()?,
            hint: config.description.as_ref().map(|description| format!(" ({description})")).unwrap_or_default(),
            kind: config.kind,
            pattern: config.pattern.as_deref().map(whole_match).transpose()?,
            choices: config.choices.iter().enumerate().map(choice).collect::<Result<_, _>>()?,
            minimum: config.minimum,
            maximum: config.maximum,
        };
        // An empty default means "not set", whatever a value would have to look like.
        if let Some(default) = parameter.default.as_deref().filter(|default| !default.is_empty())
            && let Some(fix) = parameter.validation_error(default)
        {
            return Err(Refusal::new(path!["default"], format!("{default:?} is not allowed"), fix));
        }
        Ok(parameter)
    }

    /// What to write instead, if the value is not allowed.
    pub fn validation_error(&self, value: &str) -> Option<String> {
        if value.len() > MAX_LENGTH || value.chars().any(char::is_control) {
            return Some(format!("write one line of at most {MAX_LENGTH} bytes"));
        }
        if !self.choices.is_empty() && !self.choices.iter().any(|choice| choice == value) {
            return Some(format!("use one of: {}", self.choices.join(", ")));
        }
        if let Some((pattern, regex)) = &self.pattern
            && !regex.is_match(value)
        {
            return Some(format!("write a value that matches {pattern}"));
        }
        match self.kind {
            ParameterType::Boolean => (value != "true" && value != "false").then(|| "write true or false".into()),
            ParameterType::Integer => self.integer_validation_error(value),
            // The daemon would take it for an option. A profile that wants one says so with a pattern or a list.
            ParameterType::String => (value.starts_with('-') && self.pattern.is_none() && self.choices.is_empty())
                .then(|| "do not start it with -".into()),
        }
    }

    fn integer_validation_error(&self, value: &str) -> Option<String> {
        let range = self.minimum.unwrap_or(i64::MIN)..=self.maximum.unwrap_or(i64::MAX);
        // Only the plain form, since many programs read 010 as octal.
        if value.parse::<i64>().is_ok_and(|number| range.contains(&number) && number.to_string() == value) {
            return None;
        }
        let bound = |word, bound: Option<i64>| bound.map(|number| format!(" {word} {number}")).unwrap_or_default();
        Some(format!("write a whole number{}{}", bound("from", self.minimum), bound("up to", self.maximum)))
    }
}

fn scalar(value: &Value, field: Path) -> Result<String, Refusal> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
        _ => Err(Refusal::new(field, "is not a single value", "write text, a number, true or false")),
    }
}

fn whole_match(pattern: &str) -> Result<(String, Regex), Refusal> {
    // Compile the bare pattern first: `a)|(b` is valid only inside the group, and would escape the anchors.
    let regex = Regex::new(pattern).and_then(|_| Regex::new(&format!(r"\A(?:{pattern})\z"))).map_err(|error| {
        let error = error.to_string();
        let reason = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Refusal::new(path!["pattern"], format!("is not a regular expression: {reason}"), "correct it")
    })?;
    Ok((pattern.to_owned(), regex))
}

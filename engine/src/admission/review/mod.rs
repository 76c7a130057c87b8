//! The AdmissionReview envelope. It borrows from the request's body, and the response is written straight to bytes.

mod cost;
mod json;
mod object;
mod response;
mod size;

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::Decision;
use json::{Cursor, ReadResult};
use object::TrimmedObject;

pub(super) use object::parse_spec;
pub use size::parsed_bytes;

const VERSIONS: [&str; 2] = ["admission.k8s.io/v1", "admission.k8s.io/v1beta1"];

/// A body that is not an AdmissionReview.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadReview(String);

/// A request, as the API server sent it.
#[derive(Default)]
pub struct Review<'a> {
    version: &'static str,
    /// Names the request in the response and in logs.
    pub uid: Cow<'a, str>,
    /// The object's type.
    pub kind: Kind<'a>,
    /// Such as `status` or `scale`.
    pub sub_resource: Option<Cow<'a, str>>,
    /// The object's namespace.
    pub namespace: Cow<'a, str>,
    /// `CREATE`, `UPDATE`, `DELETE` or `CONNECT`.
    pub operation: Cow<'a, str>,
    /// Whether nothing will be stored.
    pub dry_run: Option<bool>,
    object: Option<TrimmedObject<'a>>,
    old_object: Option<&'a str>,
    field_manager: Cow<'a, str>,
}

/// A group, a version and a kind.
#[derive(Default)]
pub struct Kind<'a> {
    group: Cow<'a, str>,
    version: Cow<'a, str>,
    /// Such as `Pod`.
    pub kind: Cow<'a, str>,
}

impl<'a> Kind<'a> {
    /// Such as `v1` or `apps/v1`.
    pub fn api_version(&self) -> Cow<'_, str> {
        if self.group.is_empty() {
            Cow::Borrowed(&self.version)
        } else {
            format!("{}/{}", self.group, self.version).into()
        }
    }

    fn read(&mut self, cursor: &mut Cursor<'a>) -> ReadResult<()> {
        cursor.entries("request.kind", "a map with group, version and kind", |cursor, key| {
            match key {
                "group" => self.group = cursor.string("request.kind.group")?,
                "version" => self.version = cursor.string("request.kind.version")?,
                "kind" => self.kind = cursor.string("request.kind.kind")?,
                _ => cursor.skip()?,
            }
            Ok(())
        })
    }
}

impl<'a> Review<'a> {
    /// Parses a request's body. Set `parse_spec_now` if the object is known to ask for a plugin. Otherwise its `spec`
    /// may be left as text.
    pub fn parse(body: &'a [u8], parse_spec_now: bool) -> Result<Self, BadReview> {
        size::check(body)?;
        let text = std::str::from_utf8(body).map_err(|error| BadReview(format!("the body is not UTF-8: {error}")))?;
        let (mut api_version, mut request) = (Cow::default(), None);
        json::read(text, |cursor| {
            cursor.entries("the body", "a map", |cursor, key| match key {
                "apiVersion" => cursor.string("apiVersion").map(|stated| api_version = stated),
                "request" => cursor.optional(|cursor| Self::read(cursor, parse_spec_now)).map(|read| request = read),
                _ => cursor.skip(),
            })
        })?;
        let Some(mut review) = request else {
            return Err(BadReview("request is missing; send an AdmissionReview as the API server does".into()));
        };
        let Some(version) = VERSIONS.into_iter().find(|version| *version == api_version) else {
            return Err(BadReview(format!("apiVersion is not {}", VERSIONS[0])));
        };
        review.version = version;
        let missing = [
            ("uid", review.uid.is_empty()),
            ("kind", review.kind.kind.is_empty()),
            ("operation", review.operation.is_empty()),
            ("object", review.is_write() && review.object.is_none()),
        ];
        if let Some((field, _)) = missing.into_iter().find(|(_, missing)| *missing) {
            return Err(BadReview(format!("request.{field} is missing")));
        }
        review.object.as_mut().map_or(Ok(()), TrimmedObject::parse_spec_if_needed)?;
        Ok(review)
    }

    fn read(cursor: &mut Cursor<'a>, parse_spec_now: bool) -> ReadResult<Self> {
        let mut review = Self::default();
        cursor.entries("request", "a map", |cursor, key| {
            match key {
                "uid" => review.uid = cursor.string("request.uid")?,
                "kind" => review.kind.read(cursor)?,
                "subResource" => review.sub_resource = cursor.optional(|it| it.string("request.subResource"))?,
                "namespace" => review.namespace = cursor.string("request.namespace")?,
                "operation" => review.operation = cursor.string("request.operation")?,
                "dryRun" => review.dry_run = cursor.optional(|it| it.boolean("request.dryRun"))?,
                "object" => {
                    review.object = cursor.optional(|it| TrimmedObject::read(it, "request.object", parse_spec_now))?
                }
                "oldObject" => review.old_object = cursor.optional(Cursor::text)?,
                "options" => review.field_manager = field_manager(cursor)?,
                _ => cursor.skip()?,
            }
            Ok(())
        })?;
        Ok(review)
    }

    /// Whether it creates or updates the object itself.
    pub fn is_write(&self) -> bool {
        matches!(&*self.operation, "CREATE" | "UPDATE") && self.sub_resource.as_deref().is_none_or(str::is_empty)
    }

    /// Whether admitting it may take long although its `body` is small.
    pub fn is_costly(&self, body: &[u8]) -> bool {
        let has_no_key = self.object.as_ref().is_none_or(|object| object.unparsed_spec.is_some());
        !(has_no_key && self.kind.kind == "Pod") && cost::is_costly(body)
    }

    /// The object, without `status` and `managedFields`, and its `spec` if that is still text.
    pub fn take_object(&mut self) -> (Value, Option<&'a str>) {
        self.object.take().map(|object| (object.parsed, object.unparsed_spec)).unwrap_or_default()
    }

    /// The stored object of an update, trimmed in the same way.
    pub fn old_object(&self) -> Result<Option<Value>, BadReview> {
        let Some(old) = self.old_object.filter(|_| self.operation == "UPDATE") else {
            // An update without an old object must still not look like a creation.
            return Ok((self.operation == "UPDATE").then(|| Value::Object(Map::new())));
        };
        json::read(old, |cursor| TrimmedObject::read(cursor, "request.oldObject", true)).map(|old| Some(old.parsed))
    }

    /// The client's field manager, or empty.
    pub fn field_manager(&self) -> &str {
        &self.field_manager
    }

    /// The body of the response.
    pub fn response(&self, decision: &Decision) -> Vec<u8> {
        response::write(self.version, &self.uid, decision)
    }
}

fn field_manager<'a>(options: &mut Cursor<'a>) -> ReadResult<Cow<'a, str>> {
    let mut manager = Cow::default();
    options.entries("request.options", "a map", |cursor, key| match key {
        "fieldManager" => cursor.string("request.options.fieldManager").map(|name| manager = name),
        _ => cursor.skip(),
    })?;
    Ok(manager)
}

//! Reads manifests as kubectl does, and remembers where each object came from.

mod compact;
mod error;
mod field_types;
mod input;
mod locator;

use std::path::PathBuf;
use std::sync::Arc;

use podsmith_api::{Path, Refusal, path};
use serde_json::Value;

pub use compact::CompactObject;
pub use error::InputError;
pub use input::{Input, STDIN};
pub use locator::{Locator, line_of};

/// One object of a file. A [`Locator`] gives the lines of its fields.
pub struct Manifest {
    /// The object.
    pub object: CompactObject,
    input: Arc<Input>,
    /// The line on which its YAML document starts.
    document_line: usize,
    /// The byte at which that line starts.
    offset: usize,
    /// Its path in its YAML document. That is the root, unless the document is a List.
    within: Path,
}

impl Manifest {
    /// The name of its file.
    pub fn file(&self) -> &str {
        &self.input.name
    }
}

/// Reads files, folders with all that is below them, and `-` for standard input.
pub fn read(paths: &[PathBuf]) -> Result<Vec<Manifest>, InputError> {
    let mut manifests = Vec::new();
    for path in paths {
        let name = path.display().to_string();
        let files = input::files_in(path).map_err(|error| InputError::new(&name, error))?;
        if files.is_empty() {
            return Err(InputError::new(&name, "the folder has no .yaml, .yml or .json file"));
        }
        for file in files {
            manifests.extend(parse(Input::read(&file)?)?);
        }
    }
    Ok(manifests)
}

/// Reads one file's objects. Lists are replaced by their items.
pub fn parse(input: Input) -> Result<Vec<Manifest>, InputError> {
    let (input, mut manifests) = (Arc::new(input), Vec::new());
    let (mut line, mut offset) = (1, 0);
    for document in podsmith_yaml::stream(&input.text) {
        let document = document.map_err(|error| InputError::syntax(&input.name, error))?;
        let skipped = input.text[offset..].split_inclusive('\n').take(document.line.saturating_sub(line));
        (line, offset) = (line.max(document.line), offset + skipped.map(str::len).sum::<usize>());

        let mut pending = vec![(Path::default(), document.value)];
        while let Some((within, mut object)) = pending.pop() {
            if let Some(items) = take_items(&mut object) {
                let numbered = items.into_iter().enumerate().rev();
                pending.extend(numbered.map(|(index, item)| (within.join(&path!["items", index]), item)));
                continue;
            }
            let manifest =
                Manifest { object: (&object).into(), input: input.clone(), document_line: line, offset, within };
            check(&object).map_err(|refusal| Locator::default().error(&manifest, &refusal))?;
            manifests.push(manifest);
        }
    }
    Ok(manifests)
}

/// The items of a `List`, or of a `PodList` and the like, whose items may leave their type out.
fn take_items(list: &mut Value) -> Option<Vec<Value>> {
    let item_kind = list["kind"].as_str()?.strip_suffix("List")?.to_owned();
    let api_version = list["apiVersion"].clone();
    let mut items = match list.get_mut("items")? {
        Value::Array(items) => std::mem::take(items),
        Value::Null => Vec::new(),
        _ => return None,
    };
    for item in items.iter_mut().filter_map(Value::as_object_mut).filter(|_| !item_kind.is_empty()) {
        item.entry("kind").or_insert_with(|| item_kind.as_str().into());
        item.entry("apiVersion").or_insert_with(|| api_version.clone());
    }
    Some(items)
}

fn check(object: &Value) -> Result<(), Refusal> {
    if !object.is_object() {
        let fix = "write a map with apiVersion, kind and metadata";
        return Err(Refusal::new(Path::default(), "this is not a Kubernetes object", fix));
    }
    for field in ["apiVersion", "kind"] {
        if object[field].as_str().is_none_or(str::is_empty) {
            return Err(Refusal::new(path![field], "it is missing", "every object needs apiVersion and kind"));
        }
    }
    field_types::check(object)
}

//! Reads manifests as kubectl does, and remembers where each object came from.

mod field_types;

use std::io::Read;
use std::path::{Path as FilePath, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow, bail};
use podsmith_api::{Path, Refusal, Segment, path};
use serde_json::Value;

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// One object of a file.
pub struct Manifest {
    /// The object.
    pub object: Value,
    source: Arc<Source>,
    document_line: usize,
    /// Its path in its YAML document. That is the root, unless the document is a List.
    within: Path,
}

struct Source {
    name: String,
    text: String,
}

impl Manifest {
    /// `file:line` of a field, or of the nearest part of it that was written.
    pub fn location_of(&self, field: &Path) -> String {
        let mut segments = self.within.segments().to_vec();
        segments.extend(by_position(&self.object, field));
        format!("{}:{}", self.source.name, locate(&self.source.text, self.document_line, &segments))
    }
}

/// Reads files, folders with all that is below them, and `-` for standard input.
pub fn read(paths: &[PathBuf]) -> anyhow::Result<Vec<Manifest>> {
    let mut manifests = Vec::new();
    for path in paths {
        let files = files_in(path).with_context(|| path.display().to_string())?;
        if files.is_empty() {
            bail!("{}: the folder has no .yaml, .yml or .json file", path.display());
        }
        for file in files {
            let (name, bytes) = read_input(&file);
            manifests.extend(parse(&name, &bytes.context(name.clone())?)?);
        }
    }
    Ok(manifests)
}

/// The name and the content of a file, or of standard input for `-`.
pub(crate) fn read_input(path: &FilePath) -> (String, std::io::Result<Vec<u8>>) {
    if path.as_os_str() != "-" {
        return (path.display().to_string(), std::fs::read(path));
    }
    let mut bytes = Vec::new();
    ("<stdin>".to_owned(), std::io::stdin().read_to_end(&mut bytes).map(|_| bytes))
}

/// Reads one file's content. Lists are replaced by their items.
pub fn parse(name: &str, bytes: &[u8]) -> anyhow::Result<Vec<Manifest>> {
    let syntax = |error| anyhow!(syntax_message(name, &error));
    let text = podsmith_yaml::decode(bytes).map_err(syntax)?.into_owned();
    let documents = podsmith_yaml::documents(&text).map_err(syntax)?;
    let source = Arc::new(Source { name: name.to_owned(), text });

    let mut manifests = Vec::new();
    for document in documents {
        let mut pending = vec![(Path::default(), document.value)];
        while let Some((within, mut object)) = pending.pop() {
            if let Some(items) = take_items(&mut object) {
                let numbered = items.into_iter().enumerate().rev();
                pending.extend(numbered.map(|(index, item)| (within.join(&path!["items", index]), item)));
                continue;
            }
            let manifest = Manifest { object, source: source.clone(), document_line: document.line, within };
            if let Err(refusal) = check(&manifest.object) {
                bail!("{}: {refusal}", manifest.location_of(&refusal.field));
            }
            manifests.push(manifest);
        }
    }
    Ok(manifests)
}

/// `file:line:column: message`
pub(crate) fn syntax_message(name: &str, error: &podsmith_yaml::Error) -> String {
    let position: String = [error.line, error.column].into_iter().flatten().map(|at| format!(":{at}")).collect();
    format!("{name}{position}: {}", error.message)
}

/// The line of a field of `root`, the document that starts at `document_line`.
pub(crate) fn line_of(text: &str, document_line: usize, root: &Value, field: &Path) -> usize {
    locate(text, document_line, &by_position(root, field))
}

fn locate(text: &str, document_line: usize, segments: &[Segment]) -> usize {
    let segments = segments.iter().map_while(|segment| match segment {
        Segment::Key(key) => Some(podsmith_yaml::Child::Key(key)),
        Segment::Index(index) => Some(podsmith_yaml::Child::Index(*index)),
        Segment::Named(_) => None,
    });
    podsmith_yaml::locate(text, document_line, &segments.collect::<Vec<_>>())
}

/// As much of a path as exists, with named list items given by position.
fn by_position(mut node: &Value, field: &Path) -> Vec<Segment> {
    let descend = |segment: &Segment| {
        let position = node.as_array().and_then(|list| segment.position(list));
        node = segment.find(node)?;
        Some(position.map_or_else(|| segment.clone(), Segment::Index))
    };
    field.segments().iter().map_while(descend).collect()
}

fn files_in(path: &FilePath) -> std::io::Result<Vec<PathBuf>> {
    if path.as_os_str() == "-" || !path.metadata()?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut entries = path.read_dir()?.collect::<Result<Vec<_>, _>>()?;
    entries.sort_by_key(std::fs::DirEntry::file_name);
    let mut files = Vec::new();
    for entry in entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
        let path = entry.path();
        if entry.file_type()?.is_dir() {
            files.extend(files_in(&path)?);
        } else if path.extension().is_some_and(|found| EXTENSIONS.iter().any(|known| found.eq_ignore_ascii_case(known)))
        {
            files.push(path);
        }
    }
    Ok(files)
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

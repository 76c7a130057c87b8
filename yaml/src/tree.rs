//! Builds a tree with line numbers from the parser's events.
//!
//! An alias shares its anchor's node, so an oversized expansion is refused before any memory is spent on it.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use serde_json::Value;
use serde_saphyr::granit_parser::{self, ErrorKind, Event, Parser, ScalarStyle, ScanError, StrInput, Tag};

use crate::error::{TOO_DEEP, quote};
use crate::scalar::Scalar;
use crate::{Error, apostrophe};

/// About what a value costs in memory, apart from its text.
const NODE_BYTES: usize = 64;
/// Each [`repair`] parses the document again, so their number is limited.
const MAX_REPAIRS: usize = 32;

#[derive(Clone, Copy)]
pub(crate) struct ParseOptions {
    /// Refuses duplicate keys, keeps keys as written, and lets an explicit key override one from `<<` in either order.
    strict: bool,
    max_depth: usize,
    /// The remaining budget for alias expansion, shared by all documents of a file.
    alias_bytes: usize,
}

impl ParseOptions {
    pub fn manifests(text: &str) -> Self {
        Self { strict: false, max_depth: 200, alias_bytes: text.len().saturating_mul(32).saturating_add(32 << 20) }
    }

    pub fn strict() -> Self {
        Self { strict: true, max_depth: 48, alias_bytes: 1 << 20 }
    }
}

#[derive(Clone)]
pub(crate) struct Node {
    pub content: Content,
    bytes: usize,
    height: usize,
}

#[derive(Clone)]
pub(crate) enum Content {
    Scalar(Value),
    List(Vec<Located>),
    Map(BTreeMap<String, Located>),
}

/// A node, and the line on which it is used.
#[derive(Clone)]
pub(crate) struct Located {
    /// In a map, the key's line.
    pub line: usize,
    pub node: Rc<Node>,
}

impl Node {
    fn new(content: Content) -> Rc<Self> {
        let add = |(bytes, height): (usize, usize), (key, child): (usize, &Located)| {
            (bytes + key + child.node.bytes, height.max(child.node.height + 1))
        };
        let (bytes, height) = match &content {
            Content::Scalar(value) => (value.as_str().map_or(0, str::len), 0),
            Content::List(items) => items.iter().map(|item| (0, item)).fold((0, 1), add),
            Content::Map(entries) => {
                entries.iter().map(|(key, child)| (NODE_BYTES + key.len(), child)).fold((0, 1), add)
            }
        };
        Rc::new(Self { content, bytes: NODE_BYTES + bytes, height })
    }

    /// Frees each node as it goes, so that a large document is not in memory twice.
    pub fn into_value(self: Rc<Self>) -> Value {
        match Rc::unwrap_or_clone(self).content {
            Content::Scalar(value) => value,
            Content::List(items) => items.into_iter().map(|item| item.node.into_value()).collect(),
            Content::Map(entries) => entries.into_iter().map(|(key, child)| (key, child.node.into_value())).collect(),
        }
    }
}

#[derive(Clone, Copy)]
struct Position {
    line: usize,
    column: usize,
}

impl Position {
    fn error(self, message: impl Into<String>) -> Error {
        Error::at(self.line, self.column, message)
    }
}

/// Parses the non-empty documents of `text`, which starts on `first_line` of its file.
pub(crate) fn parse(text: &str, first_line: usize, options: &mut ParseOptions) -> Result<Vec<Located>, Error> {
    let masked = apostrophe::mask(text);
    let is_masked = masked.is_some();
    let mut text = masked.map_or(Cow::Borrowed(text), Cow::Owned);
    let mut repairs_left = if options.strict { 0 } else { MAX_REPAIRS };
    loop {
        let parser = Parser::new_from_str_with_options(&text, granit_parser::options! { emit_comments: false });
        let mut builder = TreeBuilder {
            text: &text,
            is_masked,
            first_line,
            parser,
            options: *options,
            anchors: HashMap::new(),
            repaired: None,
        };
        let roots = builder.roots();
        let (options_after, repaired) = builder.finish();
        match repaired {
            Some(repaired) if repairs_left > 0 => (text, repairs_left) = (Cow::Owned(repaired), repairs_left - 1),
            _ => {
                *options = options_after;
                return roots;
            }
        }
    }
}

/// kubectl accepts `[-f, -]` and `"x"#comment`, which YAML forbids. If `error` is one of those, returns the text with
/// that place corrected.
fn repair(text: &str, error: &ScanError) -> Option<String> {
    let (before, after) = text.split_at_checked(error.marker().byte_offset()?)?;
    match error.kind() {
        ErrorKind::PlainScalarStartsWithDashFlowIndicator => Some(format!("{before}'-'{}", after.strip_prefix('-')?)),
        ErrorKind::CommentNotSeparated => Some(format!("{before} #{}", after.strip_prefix('#')?)),
        _ => None,
    }
}

struct TreeBuilder<'a> {
    text: &'a str,
    /// Whether the text has been through [`apostrophe::mask`].
    is_masked: bool,
    first_line: usize,
    parser: Parser<'a, StrInput<'a>>,
    options: ParseOptions,
    anchors: HashMap<usize, Rc<Node>>,
    repaired: Option<String>,
}

impl<'a> TreeBuilder<'a> {
    fn roots(&mut self) -> Result<Vec<Located>, Error> {
        let mut roots = Vec::new();
        while let Some((event, at)) = self.next()? {
            if event.is_node() {
                roots.push(self.child(event, at, 0)?);
            }
        }
        roots.retain(|root| !matches!(root.node.content, Content::Scalar(Value::Null)));
        Ok(roots)
    }

    fn finish(self) -> (ParseOptions, Option<String>) {
        (self.options, self.repaired)
    }

    fn next(&mut self) -> Result<Option<(Event<'a>, Position)>, Error> {
        match self.parser.next_event() {
            None => Ok(None),
            Some(Err(error)) => {
                self.repaired = repair(self.text, &error);
                Err(Error::from_scan(&error, self.text, self.first_line))
            }
            Some(Ok((mut event, span))) => {
                if self.is_masked
                    && let Event::Scalar { value, style, .. } = &mut event
                {
                    apostrophe::unmask(value, matches!(style, ScalarStyle::DoubleQuoted { .. }));
                }
                let line = self.first_line + span.start.line().saturating_sub(1);
                Ok(Some((event, Position { line, column: span.start.col() + 1 })))
            }
        }
    }

    /// The start of the next node in the open list or map, or `None` at its end.
    fn next_inside(&mut self) -> Result<Option<(Event<'a>, Position)>, Error> {
        Ok(self.next()?.filter(|(event, _)| event.is_node()))
    }

    fn child(&mut self, event: Event<'a>, at: Position, depth: usize) -> Result<Located, Error> {
        let content = match &event {
            Event::Alias { anchor_id, .. } => {
                return Ok(Located { line: at.line, node: self.alias(*anchor_id, at, depth)? });
            }
            Event::Scalar { value, style, tag, .. } => {
                Content::Scalar(scalar(value, *style, tag.as_deref()).value().map_err(|message| at.error(message))?)
            }
            _ if depth >= self.options.max_depth => return Err(at.error(TOO_DEEP)),
            Event::SequenceStart { .. } => self.list(depth + 1)?,
            _ => self.map(depth + 1)?,
        };
        let node = Node::new(content);
        if let Some(id) = event.anchor_id() {
            self.anchors.insert(id, node.clone());
        }
        Ok(Located { line: at.line, node })
    }

    fn alias(&mut self, id: usize, at: Position, depth: usize) -> Result<Rc<Node>, Error> {
        let node = self.anchors.get(&id).ok_or_else(|| at.error("an alias is used inside its own anchor"))?;
        if depth + node.height > self.options.max_depth {
            return Err(at.error(TOO_DEEP));
        }
        let left = self.options.alias_bytes.checked_sub(node.bytes);
        self.options.alias_bytes =
            left.ok_or_else(|| at.error("aliases expand to too much data; use fewer of them"))?;
        Ok(node.clone())
    }

    fn list(&mut self, depth: usize) -> Result<Content, Error> {
        let mut items = Vec::new();
        while let Some((event, at)) = self.next_inside()? {
            items.push(self.child(event, at, depth)?);
        }
        Ok(Content::List(items))
    }

    fn map(&mut self, depth: usize) -> Result<Content, Error> {
        let mut entries = BTreeMap::new();
        let mut merged = BTreeMap::new();
        while let Some((event, key_at)) = self.next_inside()? {
            let key = self.key(&event, key_at, depth)?;
            let (event, at) = self.next_inside()?.ok_or_else(|| key_at.error("this key has no value"))?;
            let node = self.child(event, at, depth)?.node;
            let Some(key) = key else {
                merge(&node, if self.options.strict { &mut merged } else { &mut entries }, key_at)?;
                continue;
            };
            if self.options.strict
                && let Some(Located { line, .. }) = entries.get(&key)
            {
                return Err(key_at.error(format!("duplicate key {}, first set on line {line}; keep one", quote(&key))));
            }
            entries.insert(key, Located { line: key_at.line, node });
        }
        merged.append(&mut entries);
        Ok(Content::Map(merged))
    }

    /// The key's text, or `None` for `<<`.
    fn key(&mut self, event: &Event<'a>, at: Position, depth: usize) -> Result<Option<String>, Error> {
        let key = match event {
            Event::Scalar { value, style, tag, .. } => {
                if event.anchor_id().is_some() {
                    self.child(event.clone(), at, depth)?;
                }
                let key = scalar(value, *style, tag.as_deref());
                if key.is_merge_key() {
                    return Ok(None);
                }
                Some(if self.options.strict {
                    key.text.into()
                } else {
                    key.key().map_err(|message| at.error(message))?
                })
            }
            Event::Alias { anchor_id, .. } => match &self.alias(*anchor_id, at, depth)?.content {
                Content::Scalar(Value::String(text)) => Some(text.clone()),
                Content::Scalar(value) if !value.is_null() => Some(value.to_string()),
                _ => None,
            },
            _ => None,
        };
        let not_text =
            || at.error("a key must be text, not a list or a map").or_likely_cause(self.text, self.first_line);
        key.map(Some).ok_or_else(not_text)
    }
}

fn scalar<'a>(text: &'a str, style: ScalarStyle, tag: Option<&'a Tag>) -> Scalar<'a> {
    let tag = tag.map(|tag| if tag.handle() == "tag:yaml.org,2002:" { tag.suffix() } else { "" });
    Scalar { text, quoted: !matches!(style, ScalarStyle::Plain { .. }), tag }
}

fn merge(source: &Node, into: &mut BTreeMap<String, Located>, at: Position) -> Result<(), Error> {
    let mut merge_map = |node: &Node| match &node.content {
        Content::Map(entries) => {
            into.extend(entries.clone());
            Ok(())
        }
        _ => Err(at.error("`<<` takes a map or a list of maps, such as `<<: *defaults`")),
    };
    match &source.content {
        // The first map of a list wins.
        Content::List(items) => items.iter().rev().try_for_each(|item| merge_map(&item.node)),
        _ => merge_map(source),
    }
}

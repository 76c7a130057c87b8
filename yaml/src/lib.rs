//! Reads and writes YAML the way kubectl does.
//!
//! kubectl reads YAML 1.1 with habits of its own: `0644` is 420, `yes` is true and `1.0` is an integer. A manifest has
//! to mean the same to podsmith as to the cluster, so this crate takes only the syntax from serde-saphyr's parser and
//! gives values their meaning itself.
//!
//! - [`decode`] turns a file's bytes into text.
//! - [`documents`] reads manifests, and [`strict`] reads podsmith's own settings.
//! - [`locate`] finds a field's line for an error message.
//! - [`to_string`] writes YAML.

mod encoding;
mod error;
mod json;
mod locate;
mod read;
mod scalar;
mod tree;
mod write;

pub use encoding::decode;
pub use error::Error;
pub use locate::{Child, Locator, locate};
pub use read::{Document, documents, strict};
pub use write::to_string;

//! Reads and writes YAML the way kubectl does.
//!
//! kubectl reads its own dialect of YAML 1.1: `0644` is 420, `yes` is true and `1.0` is an integer. A manifest has to
//! mean the same to podsmith as to the cluster, so this crate uses serde-saphyr's parser only for the syntax, and
//! resolves values itself.
//!
//! - [`decode`] turns a file's bytes into text.
//! - [`documents`] reads manifests, and [`strict`] reads podsmith's own settings.
//! - [`locate`] finds a field's line for an error message.
//! - [`to_string`] writes YAML.

mod apostrophe;
mod document;
mod encoding;
mod error;
mod json;
mod locate;
mod read;
mod scalar;
mod tree;
mod write;

pub use document::Document;
pub use encoding::decode;
pub use error::Error;
pub use locate::{Child, Lines, locate};
pub use read::{documents, stream, strict};
pub use write::to_string;

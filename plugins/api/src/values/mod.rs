//! Kubernetes' small languages, and reading what users write.

pub mod decode;
pub mod names;
pub mod quantity;
pub mod selector;

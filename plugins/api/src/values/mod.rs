//! Names, quantities and label selectors, and decoding what users write.

pub mod decode;
pub mod names;
pub mod quantity;
pub mod selector;

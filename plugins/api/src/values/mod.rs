//! Names, quantities, label selectors and `$(NAME)` references, and decoding what users write.

pub mod decode;
pub mod expansion;
pub mod names;
pub mod quantity;
pub mod selector;
pub mod shared_name;

//! podsmith's own CA, which all replicas share through one Secret.

mod controller;
mod material;
mod plan;
#[cfg(test)]
mod tests;

pub use controller::SecretController;

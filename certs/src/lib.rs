//! Issues, stores, rotates and reloads the webhook's certificates.
//!
//! The server presents a [`ServingCert`], which one of three sources fills:
//!
//! - [`SecretController`] runs a CA of its own, shared by all replicas through one Secret.
//! - [`FileReloader`] follows files that someone else renews.
//! - [`self_signed`] makes a certificate that lives only in memory.
//!
//! # The Secret
//!
//! Its type is `kubernetes.io/tls`. Replicas of different versions share it, so these keys keep their meaning for
//! ever. Other keys, labels and annotations are left alone.
//!
//! | Key | Content |
//! |---|---|
//! | `tls.crt`, `tls.key` | The serving certificate and its key |
//! | `ca.crt` | Every CA that the registration must trust: the signing one, the next one, then retired ones |
//! | `ca.key` | The signing CA's key |
//! | `next-ca.key` | The next CA's key, from the first step of a rotation to the second |
//! | `retired-until` | While there are retired CAs, the Unix time in seconds before which they must stay |
//!
//! Certificates are PEM, and keys are ECDSA P-256 in PKCS#8 PEM. A CA's role comes from the key that matches it, not
//! from its place in `ca.crt`; one with no key is retired.
//!
//! # Rotation
//!
//! A certificate is renewed in the last third of its life. For the CA that takes three steps, so that the API server
//! trusts every replica throughout:
//!
//! 1. The next CA joins the bundle.
//! 2. Once the registration has carried it for [`Lifetimes::settle`], it signs a new serving certificate.
//! 3. After [`Lifetimes::grace`], the old CA leaves the bundle.
//!
//! Running replicas restore a deleted Secret. To discard a CA whose key has leaked, stop every replica, then delete
//! both the Secret and the registration.

mod cert;
mod error;
mod files;
mod issue;
mod lifetimes;
mod secret;
mod serving;

pub use error::Error;
pub use files::FileReloader;
pub use issue::self_signed;
pub use lifetimes::Lifetimes;
pub use secret::SecretController;
pub use serving::ServingCert;

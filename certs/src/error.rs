use std::path::PathBuf;

/// Why there is no certificate to serve. The message includes the cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A name cannot go into a certificate.
    #[error("cannot issue a certificate for {0:?}; give a DNS name or an IP address, with no scheme or port")]
    Name(String),
    /// No name was given.
    #[error("cannot issue a certificate without a name; give a DNS name or an IP address")]
    NoNames,
    /// Making a key or signing failed.
    #[error("cannot issue a certificate: {0}")]
    Issue(String),
    /// One of the user's files cannot be read, or does not match the others.
    #[error("{}: {problem}", path.display())]
    File {
        /// The file at fault.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// The Secret, given as `namespace/name`, holds a certificate from the user or from cert-manager.
    #[error(
        "the Secret {0} holds a certificate that podsmith did not issue; mount it and serve its files, or delete it"
    )]
    ForeignSecret(String),
}

impl From<rcgen::Error> for Error {
    fn from(error: rcgen::Error) -> Self {
        Self::Issue(error.to_string())
    }
}

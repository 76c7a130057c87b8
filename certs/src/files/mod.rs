//! Certificate files that someone else renews, such as cert-manager through a mounted Secret.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::sync::watch;

use crate::cert::{Cert, Leaf, to_pem};
use crate::{Error, ServingCert};

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// How long to wait before serving a certificate from a new CA, so that the registration gets the CA first.
const NEW_CA_DELAY: Duration = Duration::from_secs(3);
/// How long a replaced CA stays in the bundle. Kubelets update mounted Secrets a minute or two apart.
const OLD_CA_RETENTION: Duration = Duration::from_mins(10);

/// Serves the user's own certificate, and reloads the files when they change.
///
/// It polls their content, so it sees the symlink swap that updates a mounted Secret. While the files are half-written,
/// expired or do not match each other, the last good certificate stays in use.
pub struct FileReloader {
    paths: Paths,
    serving: Arc<ServingCert>,
    bundle: watch::Sender<Option<String>>,
    /// Every CA in the bundle: those in the CA file, then those that were recently removed from it.
    cas: Vec<SeenCa>,
}

struct SeenCa {
    ca: Cert,
    first_seen: SystemTime,
    last_seen: SystemTime,
}

#[derive(Clone)]
struct Paths {
    cert: PathBuf,
    key: PathBuf,
    ca: Option<PathBuf>,
}

impl FileReloader {
    /// Reads the PEM files and serves them. `cert` may hold a chain. `key` is RSA or EC, as PKCS#1, SEC1 or PKCS#8.
    pub fn open(
        cert: impl Into<PathBuf>,
        key: impl Into<PathBuf>,
        ca: Option<PathBuf>,
        serving: Arc<ServingCert>,
    ) -> Result<Self, Error> {
        let paths = Paths { cert: cert.into(), key: key.into(), ca };
        let mut reloader = Self { paths, serving, bundle: watch::Sender::new(None), cas: Vec::new() };
        let now = SystemTime::now();
        reloader.update(reloader.paths.load(now)?, now);
        Ok(reloader)
    }

    /// The PEM bundle that the registration must trust: the CA file, plus any CA that was removed from it in the last
    /// ten minutes. With no CA file it stays `None`.
    pub fn bundle(&self) -> watch::Receiver<Option<String>> {
        self.bundle.subscribe()
    }

    /// Polls the files, and never returns.
    pub async fn run(mut self) {
        let mut reported = None;
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let (paths, now) = (self.paths.clone(), SystemTime::now());
            let Ok(loaded) = tokio::task::spawn_blocking(move || paths.load(now)).await else { continue };
            let problem = loaded.map(|loaded| self.update(loaded, now)).err().map(|error| error.to_string());
            if let Some(error) = problem.as_ref().filter(|_| problem != reported) {
                tracing::warn!(error, "keeping the last good certificate");
            }
            reported = problem;
        }
    }

    fn update(&mut self, (leaf, in_file): (Leaf, Vec<Cert>), now: SystemTime) {
        let age = |time| now.duration_since(time).unwrap_or_default();
        let mut earlier = std::mem::take(&mut self.cas);
        for ca in in_file {
            let known = earlier.iter().position(|seen| seen.ca == ca).map(|position| earlier.remove(position));
            self.cas.push(SeenCa { ca, first_seen: known.map_or(now, |seen| seen.first_seen), last_seen: now });
        }
        self.cas.extend(earlier.into_iter().filter(|seen| age(seen.last_seen) < OLD_CA_RETENTION));

        let bundle = self.paths.ca.as_ref().map(|_| to_pem(self.cas.iter().map(|seen| &seen.ca)));
        if *self.bundle.borrow() != bundle {
            self.bundle.send_replace(bundle);
        }
        let propagated = || self.cas.iter().filter(|seen| age(seen.first_seen) >= NEW_CA_DELAY).map(|seen| &seen.ca);
        let served_is_trusted = self.serving.leaf().is_some_and(|served| served.is_trusted_by(propagated(), now));
        if !served_is_trusted || leaf.is_trusted_by(propagated(), now) {
            self.serving.serve(&leaf);
        }
    }
}

impl Paths {
    fn load(&self, now: SystemTime) -> Result<(Leaf, Vec<Cert>), Error> {
        let chain = read(&self.cert, Cert::parse_all)?;
        let leaf = read(&self.key, |key| Leaf::new(chain, key))?;
        if !leaf.is_in_date(now) {
            let [from, to] = [leaf.cert.not_before, leaf.cert.not_after].map(time::OffsetDateTime::from);
            let problem = format!("the certificate is valid only from {from} to {to}; renew it, or check the clock");
            return Err(Error::File { path: self.cert.clone(), problem });
        }
        let Some(ca) = &self.ca else { return Ok((leaf, Vec::new())) };
        let cas = read(ca, Cert::parse_all)?;
        if !leaf.is_trusted_by(&cas, now) {
            let problem = format!(
                "no valid CA in this file verifies the server certificate {}; give the CA that issued it, and append \
                 any intermediate certificates to the server certificate's file",
                self.cert.display()
            );
            return Err(Error::File { path: ca.clone(), problem });
        }
        Ok((leaf, cas))
    }
}

fn read<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T, String>) -> Result<T, Error> {
    let bytes = std::fs::read(path).map_err(|error| error.to_string());
    // Windows editors put a byte-order mark before the first `-----BEGIN`.
    let parsed = bytes.and_then(|bytes| parse(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes)));
    parsed.map_err(|problem| Error::File { path: path.into(), problem })
}

#[cfg(test)]
mod tests;

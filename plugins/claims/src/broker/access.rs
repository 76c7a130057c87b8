//! A broker's credentials and authority. They are read for each call, so a changed Secret counts at once.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use podsmith_api::resources::SECRET;
use podsmith_control::Client;
use reqwest::header::HeaderValue;
use reqwest::{Certificate, redirect};
use serde_json::Value;

use super::{Broker, CONNECT_TIMEOUT, Outcome, Reply};

pub(super) struct Access {
    pub pool: reqwest::Client,
    pub authorization: Option<HeaderValue>,
    pub redactor: Redactor,
}

impl Broker {
    pub(super) async fn access(&self, cluster: &Client) -> Result<Access, Reply> {
        let (mut authorization, mut redactor, mut authority) = (None, Redactor::default(), None);
        if let Some(name) = &self.config.credentials_secret {
            let found = header(&self.secret(cluster, name).await?);
            let (value, secrets) = found.ok_or_else(|| self.unusable(name, "needs username and password, or token"))?;
            (authorization, redactor) = (Some(value), Redactor::new(secrets));
        }
        if let Some(name) = &self.config.ca_secret {
            let pem = entry(&self.secret(cluster, name).await?, "ca.crt").unwrap_or_default();
            if Certificate::from_pem_bundle(&pem).unwrap_or_default().is_empty() {
                return Err(self.unusable(name, "needs a PEM certificate as ca.crt"));
            }
            authority = Some(pem);
        }
        let pool = self.pool(authority).map_err(|error| self.unanswered(error))?;
        Ok(Access { pool, authorization, redactor })
    }

    async fn secret(&self, cluster: &Client, name: &str) -> Result<Value, Reply> {
        match cluster.at(SECRET, &self.home).get(name).await {
            Ok(secret) => secret.ok_or_else(|| self.unusable(name, "does not exist")),
            Err(error) => Err(Reply::unanswered(Outcome::Unsent, format!("cannot read the Secret {name}: {error}"))),
        }
    }

    fn unusable(&self, secret: &str, problem: &str) -> Reply {
        let description = format!("the Secret {}/{secret} of the broker {} {problem}", self.home, self.name);
        Reply::unanswered(Outcome::Misconfigured, description)
    }

    fn pool(&self, authority: Option<Vec<u8>>) -> reqwest::Result<reqwest::Client> {
        let mut kept = self.pool.lock();
        if let Some((_, pool)) = kept.as_ref().filter(|(trusted, _)| *trusted == authority) {
            return Ok(pool.clone());
        }
        let timeout = Duration::from_secs(self.config.timeout_seconds.get().into());
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("podsmith/", env!("CARGO_PKG_VERSION")))
            .timeout(timeout)
            // Shorter than the whole, so that a broker which was never reached is not taken for one that hangs.
            .connect_timeout(CONNECT_TIMEOUT.min(timeout / 2))
            // Brokers come from the config alone.
            .redirect(redirect::Policy::none());
        if authority.is_some() || self.url.scheme() == "http" {
            builder = builder.tls_certs_only(Certificate::from_pem_bundle(authority.as_deref().unwrap_or_default())?);
        }
        if matches!(self.url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            builder = builder.no_proxy();
        }
        Ok(kept.insert((authority, builder.build()?)).1.clone())
    }
}

fn entry(secret: &Value, key: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(secret["data"][key].as_str()?).ok()
}

/// The `Authorization` header, and the texts that would give it away.
fn header(secret: &Value) -> Option<(HeaderValue, Vec<String>)> {
    // A Secret made from a file often ends in a newline.
    let text = |key| Some(String::from_utf8(entry(secret, key)?).ok()?.trim_end_matches(['\r', '\n']).to_owned());
    let (scheme, secrets) = match (text("username"), text("password"), text("token")) {
        (_, _, Some(token)) => ("Bearer", vec![token]),
        (Some(user), Some(password), _) => {
            ("Basic", vec![BASE64_STANDARD.encode(format!("{user}:{password}")), password])
        }
        _ => return None,
    };
    let mut value = HeaderValue::try_from(format!("{scheme} {}", secrets[0])).ok()?;
    value.set_sensitive(true);
    Some((value, secrets))
}

/// Makes another system's text fit for a status, an event or the log.
#[derive(Default)]
pub struct Redactor(Vec<String>);

impl Redactor {
    pub fn new(mut secrets: Vec<String>) -> Self {
        secrets.retain(|secret| !secret.is_empty());
        // One may be a part of another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self(secrets)
    }

    /// One line of bounded length, without the secrets, and without any URL's user and password.
    pub fn clean(&self, text: &str) -> String {
        const MAX_CHARACTERS: usize = 512;
        let text = self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"));
        let hide = |word: &str| match word.split_once("://").and_then(|(a, rest)| Some((a, rest.rsplit_once('@')?.1))) {
            Some((scheme, host)) => format!("{scheme}://***@{host}"),
            None => word.to_owned(),
        };
        let words: Vec<_> = text.split_whitespace().take(MAX_CHARACTERS).map(hide).collect();
        words.join(" ").chars().filter(|c| !c.is_control()).take(MAX_CHARACTERS).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_cleaned() {
        let redactor = Redactor::new(vec!["pass".into(), "long-pass".into(), String::new()]);
        for (text, cleaned) in [
            ("bad long-pass or pass", "bad *** or ***"),
            ("dial postgres://app:p@ss@db:5432/x failed", "dial postgres://***@db:5432/x failed"),
            ("see https://example.com/docs", "see https://example.com/docs"),
            ("two\nlines\u{1b}[31m", "two lines[31m"),
        ] {
            assert_eq!(redactor.clean(text), cleaned);
        }
        assert_eq!(redactor.clean(&"é".repeat(9000)).chars().count(), 512);
    }
}

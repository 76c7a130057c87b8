//! Loads a broker's credentials and CA. They are read for each call, so a changed Secret applies at once.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use podsmith_api::resources::SECRET;
use podsmith_control::Client;
use reqwest::header::HeaderValue;
use reqwest::{Certificate, redirect};
use serde_json::Value;

use super::{Broker, CONNECT_TIMEOUT, Outcome, Response};

pub(super) struct Access {
    pub client: reqwest::Client,
    pub authorization: Option<HeaderValue>,
    pub redactor: Redactor,
}

impl Broker {
    pub(super) async fn access(&self, cluster: &Client) -> Result<Access, Response> {
        let (mut authorization, mut redactor, mut ca_pem) = (None, Redactor::default(), None);
        if let Some(name) = &self.config.credentials_secret {
            let found = authorization_header(&self.secret(cluster, name).await?);
            let (value, secrets) =
                found.ok_or_else(|| self.secret_error(name, "needs username and password, or token"))?;
            (authorization, redactor) = (Some(value), Redactor::new(secrets));
        }
        if let Some(name) = &self.config.ca_secret {
            let pem = entry(&self.secret(cluster, name).await?, "ca.crt").unwrap_or_default();
            if Certificate::from_pem_bundle(&pem).unwrap_or_default().is_empty() {
                return Err(self.secret_error(name, "needs a PEM certificate as ca.crt"));
            }
            ca_pem = Some(pem);
        }
        let client = self.client(ca_pem).map_err(|error| self.unanswered(error))?;
        Ok(Access { client, authorization, redactor })
    }

    async fn secret(&self, cluster: &Client, name: &str) -> Result<Value, Response> {
        match cluster.at(SECRET, &self.own_namespace).get(name).await {
            Ok(secret) => secret.ok_or_else(|| self.secret_error(name, "does not exist")),
            Err(error) => Err(Response::unanswered(Outcome::Unsent, format!("cannot read the Secret {name}: {error}"))),
        }
    }

    fn secret_error(&self, secret: &str, problem: &str) -> Response {
        let description = format!("the Secret {}/{secret} of the broker {} {problem}", self.own_namespace, self.name);
        Response::unanswered(Outcome::Misconfigured, description)
    }

    fn client(&self, ca_pem: Option<Vec<u8>>) -> reqwest::Result<reqwest::Client> {
        let mut cached = self.client.lock();
        if let Some((_, client)) = cached.as_ref().filter(|(trusted, _)| *trusted == ca_pem) {
            return Ok(client.clone());
        }
        let timeout = Duration::from_secs(self.config.timeout_seconds.get().into());
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("podsmith/", env!("CARGO_PKG_VERSION")))
            .timeout(timeout)
            // Shorter than the total timeout, so that a connection failure is not mistaken for a request that may have
            // arrived.
            .connect_timeout(CONNECT_TIMEOUT.min(timeout / 2))
            // Only the URLs in the config may be called.
            .redirect(redirect::Policy::none());
        if ca_pem.is_some() || self.url.scheme() == "http" {
            builder = builder.tls_certs_only(Certificate::from_pem_bundle(ca_pem.as_deref().unwrap_or_default())?);
        }
        if matches!(self.url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            builder = builder.no_proxy();
        }
        Ok(cached.insert((ca_pem, builder.build()?)).1.clone())
    }
}

fn entry(secret: &Value, key: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(secret["data"][key].as_str()?).ok()
}

/// Builds the `Authorization` header. Also returns the secret strings to redact from messages.
fn authorization_header(secret: &Value) -> Option<(HeaderValue, Vec<String>)> {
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

/// Sanitizes text from another system before it goes into a status, an event or the log.
#[derive(Default)]
pub struct Redactor(Vec<String>);

impl Redactor {
    pub fn new(mut secrets: Vec<String>) -> Self {
        secrets.retain(|secret| !secret.is_empty());
        // Replace the longest first, since one secret may contain another.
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

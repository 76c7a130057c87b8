//! Flags and value parsers that several commands share.

use std::time::Duration;

use clap::Args;
use podsmith_api::{Environment, names};
use podsmith_engine::config::Loader;
use podsmith_runtime::registration::{self, Address};

use crate::config::Registry;

/// Where podsmith is installed unless told otherwise.
pub const DEFAULT_NAMESPACE: &str = "podsmith-system";
/// podsmith's own image, unless told otherwise.
pub const DEFAULT_IMAGE: &str = concat!("podsmith/podsmith:", env!("CARGO_PKG_VERSION"));

/// Where podsmith is installed.
#[derive(Args)]
pub struct InstallationArgs {
    /// podsmith's own namespace, in which it never acts
    #[arg(long, short, value_name = "NS", default_value = DEFAULT_NAMESPACE, value_parser = dns_label)]
    pub namespace: String,
    /// podsmith's own image, for plugins that add it to pods
    #[arg(long, env = "PODSMITH_IMAGE", default_value = DEFAULT_IMAGE)]
    image: String,
}

impl InstallationArgs {
    pub fn loader(&self, registry: &Registry) -> Loader {
        registry.loader(Environment::new(&self.namespace, &self.image))
    }
}

/// How the API server reaches podsmith.
#[derive(Args)]
pub struct AddressArgs {
    /// Have the API server call podsmith at this https URL instead of its Service
    #[arg(long, value_name = "URL", value_parser = https_url)]
    pub register_url: Option<http::Uri>,
    /// The name of podsmith's Service, which the API server calls on port 443
    #[arg(long, value_name = "NAME", default_value = registration::NAME, value_parser = dns_label)]
    service: String,
}

impl AddressArgs {
    pub fn address(&self, namespace: &str) -> Address {
        let service = || Address::Service { namespace: namespace.to_owned(), name: self.service.clone() };
        self.register_url.clone().map_or_else(service, Address::Url)
    }
}

pub fn dns_label(name: &str) -> Result<String, &'static str> {
    names::is_dns_label(name).then(|| name.to_owned()).ok_or("use at most 63 lower-case letters, digits and '-'")
}

fn https_url(text: &str) -> Result<http::Uri, &'static str> {
    let is_plain =
        |url: &http::Uri| url.scheme_str() == Some("https") && url.query().is_none() && !text.contains(['@', '#']);
    text.parse().ok().filter(is_plain).ok_or("write https://HOST:PORT, with no user, query or fragment")
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = text.parse::<jiff::SignedDuration>().ok().and_then(|duration| duration.try_into().ok());
    parsed.or((text == "0").then_some(Duration::ZERO)).ok_or("write a duration such as 30s, 10m or 2160h")
}

//! Reads a kubeconfig, and closes the gaps between how kube and kubectl use one.

use std::net::IpAddr;
use std::path::Path;
use std::process::{Command, Stdio};

use kube::config::{KubeConfigOptions, Kubeconfig};

/// The cluster that kubectl would use with these values of `--kubeconfig` and `--context`.
pub async fn load(file: Option<&Path>, context: Option<&str>) -> anyhow::Result<kube::Config> {
    let mut config = read(file, context).await?;
    let uses_oidc = config.auth_info.auth_provider.as_ref().is_some_and(|provider| provider.name == "oidc");
    if uses_oidc && refresh_with_kubectl(file, context) {
        config = read(file, context).await?;
    }
    if is_loopback(&config.cluster_url) {
        // kubectl never sends loopback traffic to the environment's proxy, so kind and minikube work behind one.
        let mut from_env = ["HTTPS_PROXY", "https_proxy"].into_iter().flat_map(std::env::var);
        config.proxy_url.take_if(|proxy| from_env.any(|url| url.parse::<http::Uri>().is_ok_and(|url| url == *proxy)));
    }
    Ok(config)
}

async fn read(file: Option<&Path>, context: Option<&str>) -> anyhow::Result<kube::Config> {
    let options = KubeConfigOptions { context: context.map(str::to_owned), ..KubeConfigOptions::default() };
    Ok(match file {
        Some(file) => kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(file)?, &options).await?,
        None if context.is_some() => kube::Config::from_kubeconfig(&options).await?,
        None => kube::Config::infer().await?,
    })
}

/// Has kubectl renew an expired OIDC token and save it. kube can renew one too, but it ignores the issuer's CA in the
/// kubeconfig, needs a client secret, and does not save a new refresh token, which leaves kubectl with a spent one.
fn refresh_with_kubectl(file: Option<&Path>, context: Option<&str>) -> bool {
    let mut kubectl = Command::new("kubectl");
    kubectl.args(["get", "--raw=/version", "--request-timeout=30s"]).stdin(Stdio::null()).stdout(Stdio::null());
    if let Some(file) = file {
        kubectl.arg("--kubeconfig").arg(file);
    }
    kubectl.args(context.map(|context| format!("--context={context}"))).status().is_ok()
}

fn is_loopback(url: &http::Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

//! `podsmith rbac`: prints the roles that the config in a cluster needs.

use std::io::{Write, stdout};
use std::process::ExitCode;

use anstream::eprintln;
use anyhow::Context as _;
use clap::Args;
use podsmith_runtime::rbac::{installation_owner, roles};

use super::WARNING;
use super::live::ConnectionArgs;
use crate::config::Registry;

#[derive(Args)]
pub struct Rbac {
    #[command(flatten)]
    connection: ConnectionArgs,
}

impl Rbac {
    pub async fn run(self, registry: &Registry) -> anyhow::Result<ExitCode> {
        let live = self.connection.open(registry).await?;
        let user = match live.leader_status().filter(|status| !status.user.is_empty()) {
            Some(status) => status.user.clone(),
            None => format!("system:serviceaccount:{}:podsmith", live.namespace),
        };
        let owner = installation_owner(&live.client).await.context("cannot read podsmith's ClusterRole")?;
        let namespaces = live.all_namespaces().await?;
        for object in roles(live.chain.config(), &user, owner.as_ref()) {
            match object["metadata"]["namespace"].as_str() {
                Some(name) if !namespaces.iter().any(|namespace| namespace.name == name && !namespace.is_deleting) => {
                    if object["kind"] == "Role" {
                        eprintln!(
                            "{WARNING}warning:{WARNING:#} there is no namespace {name}; run this again once there is"
                        );
                    }
                }
                _ => write!(stdout(), "---\n{}", podsmith_yaml::to_string(&object))?,
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

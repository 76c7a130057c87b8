//! `podsmith catalog`: what claims may order.

use std::io::{Write, stdout};

use anyhow::{bail, ensure};
use clap::{Args, ValueEnum};
use futures::future::join_all;
use podsmith_control::{Client, Command, async_trait};
use serde::Serialize;

use crate::Claims;
use crate::broker::{Broker, Service};

const HEADINGS: [&str; 8] = ["BROKER", "SERVICE", "PLAN", "SERVICE-ID", "PLAN-ID", "BINDABLE", "FREE", "DESCRIPTION"];

/// List the services and plans that claims may order; exits with 1 when a broker gives no catalog
#[derive(Args)]
#[command(after_help = "The brokers are called from here. For one that only the cluster reaches, run this in \
                        podsmith's pod.")]
pub struct CatalogCommand {
    /// The brokers to ask [default: all]
    #[arg(value_name = "BROKER")]
    brokers: Vec<String>,
    /// The output's format
    #[arg(long, short, value_enum, default_value = "table")]
    output: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Json,
}

/// One row of the output. The JSON keys match the keys of a claim.
#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct Offer {
    broker: String,
    service_name: String,
    plan_name: String,
    service_id: String,
    plan_id: String,
    bindable: bool,
    free: bool,
    description: String,
}

#[async_trait(?Send)]
impl Command for CatalogCommand {
    type Plugin = Claims;
    const NAME: &'static str = "catalog";

    async fn run(self, claims: Claims, client: &Client) -> anyhow::Result<Vec<String>> {
        let brokers = choose(&claims, &self.brokers)?;
        let catalogs = join_all(brokers.iter().map(|broker| broker.catalog(client))).await;

        let (mut offers, mut errors) = (Vec::new(), Vec::new());
        for (broker, catalog) in brokers.into_iter().zip(catalogs) {
            match catalog {
                Ok(services) => offers.extend(services.iter().flat_map(|service| offers_of(broker, service))),
                Err(error) => errors.push(error.to_string()),
            }
        }
        match self.output {
            Format::Table => print_table(&offers)?,
            Format::Json => writeln!(stdout(), "{}", serde_json::to_string_pretty(&offers)?)?,
        }
        Ok(errors)
    }
}

fn choose<'a>(claims: &'a Claims, names: &[String]) -> anyhow::Result<Vec<&'a Broker>> {
    let known: Vec<_> = claims.brokers.values().map(Broker::name).collect();
    ensure!(!known.is_empty(), "the config has no brokers; add one under plugins.claims.brokers");
    if let Some(unknown) = names.iter().find(|name| !known.contains(&name.as_str())) {
        bail!("the config has no broker {unknown:?}; use one of: {}", known.join(", "));
    }
    Ok(claims
        .brokers
        .values()
        .filter(|broker| names.is_empty() || names.iter().any(|name| name == broker.name()))
        .collect())
}

fn offers_of(broker: &Broker, service: &Service) -> impl Iterator<Item = Offer> {
    service.plans.iter().filter(|plan| broker.allows(service, plan)).map(|plan| Offer {
        broker: broker.name().to_owned(),
        service_name: service.name.clone(),
        plan_name: plan.name.clone(),
        service_id: service.id.clone(),
        plan_id: plan.id.clone(),
        bindable: service.is_bindable(plan),
        free: plan.free.unwrap_or(true),
        description: plan.description.clone().unwrap_or_default(),
    })
}

impl Offer {
    /// The row's cells. Control characters are replaced, so that a broker cannot break a line or send terminal escapes.
    fn cells(&self) -> [String; 8] {
        let [bindable, free] = [self.bindable, self.free].map(|it| if it { "yes" } else { "no" });
        let Self { broker, service_name, plan_name, service_id, plan_id, description, .. } = self;
        [broker.as_str(), service_name, plan_name, service_id, plan_id, bindable, free, description]
            .map(|text| text.replace(char::is_control, " "))
    }
}

fn print_table(offers: &[Offer]) -> std::io::Result<()> {
    if offers.is_empty() {
        eprintln!("No plans to list.");
        return Ok(());
    }
    let rows: Vec<_> = [HEADINGS.map(String::from)].into_iter().chain(offers.iter().map(Offer::cells)).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; HEADINGS.len() - 1] = std::array::from_fn(width);
    let mut out = stdout().lock();
    for [cells @ .., description] in &rows {
        let padded: String = cells.iter().zip(widths).map(|(cell, width)| pad(cell, width)).collect();
        writeln!(out, "{}", format!("{padded}{description}").trim_end())?;
    }
    Ok(())
}

/// Pads by hand, because `format!` panics on a width above 65,535.
fn pad(cell: &str, width: usize) -> String {
    cell.to_owned() + &" ".repeat(width + 2 - cell.chars().count())
}

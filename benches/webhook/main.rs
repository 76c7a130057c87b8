//! What podsmith costs, beside a floor and any other webhook. docs/performance.md has the method.
//!
//! Arguments name the parts to run, by default all. `PEER_URL` adds another webhook, with `PEER_PID` if it is running
//! or `PEER_COMMAND` to start it. `ROUNDS` sets how often each server is measured.

mod cpu;
mod fairness;
mod floor;
mod growth;
mod large_cluster;
mod latency;
mod load;
mod memory;
mod recorded;
mod scale;
mod setup;
mod table;
mod takeover;

use std::process::ExitCode;

use table::Table;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Part = fn(&mut Table);
const PARTS: [(&str, Part); 8] = [
    ("cpu", cpu::measure),
    ("large-cluster", large_cluster::measure),
    ("latency", latency::measure),
    ("memory", memory::measure),
    ("scale", scale::measure),
    ("takeover", takeover::measure),
    ("fairness", fairness::measure),
    ("growth", growth::measure),
];

fn main() -> ExitCode {
    let named: Vec<_> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    if let [command, port] = &named[..]
        && command == floor::COMMAND
    {
        floor::serve(port);
    }
    if let Some(unknown) = named.iter().find(|name| !PARTS.iter().any(|(part, _)| part == name)) {
        eprintln!("there is no part {unknown:?}; use some of: {}", PARTS.map(|(name, _)| name).join(" "));
        return ExitCode::from(2);
    }
    let mut table = Table::default();
    for (name, measure) in PARTS.iter().filter(|(name, _)| named.is_empty() || named.iter().any(|it| it == name)) {
        eprintln!("measuring {name}");
        measure(&mut table);
    }
    table.print();
    ExitCode::SUCCESS
}

fn rounds() -> usize {
    std::env::var("ROUNDS").map_or(9, |rounds| rounds.parse().expect("ROUNDS is a number"))
}

//! Runs the training workload for `scripts/build-pgo`.

/// Enough for the admission path to outweigh the start and the controllers.
const ROUNDS: usize = 50;

fn main() {
    let binary = std::env::args_os().nth(1).expect("usage: train PODSMITH-BINARY");
    podsmith_testbed::training::run(binary.as_ref(), ROUNDS);
}

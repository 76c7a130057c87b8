//! The `podsmith-fuse` command.

fn main() -> std::process::ExitCode {
    podsmith_fuse::main()
}

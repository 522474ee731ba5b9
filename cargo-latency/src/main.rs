//! `cargo latency`. The commands are in the library, which the wheel has too.

fn main() -> std::process::ExitCode {
    cargo_latency::run_as_a_subcommand(std::env::args_os().collect()).into()
}

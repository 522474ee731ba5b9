//! A gate whose routine returns what it was built with and what it reads, so that any change to those shows.

use std::fs::read_to_string;

fn main() -> std::process::ExitCode {
    let given = || {
        let vocabulary = concat!(env!("CARGO_MANIFEST_DIR"), "/vocabulary.txt");
        let files = ["docs/prompt.md", "tuning/cpu/sizes", vocabulary].map(read_to_string);
        let compiled_in = (include_str!("../docs/compiled.md"), released::SIZE, "as written");
        let features = (cfg!(feature = "extra"), neighbour::HEAVY);
        let compiler = (cfg!(debug_assertions), option_env!("OTHER_COMPILER"));
        format!("{:?}", (files, compiled_in, features, compiler, std::env::var("POOL")))
    };
    latency_budget::Harness::new().routine("given", move |_| given).run()
}

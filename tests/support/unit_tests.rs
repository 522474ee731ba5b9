//! What the unit tests of all the crates share. Each crate includes this file as its module `testing`.
#![allow(dead_code, reason = "no crate uses all of it")]

use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` turn a test into a fuzzer.
pub fn seeded() -> Config {
    let from_environment = Config::default();
    let rng_seed =
        if from_environment.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { from_environment.rng_seed };
    Config { rng_seed, failure_persistence: None, ..from_environment }
}

/// Checks a generated file against the committed one. `UPDATE_GENERATED=1` rewrites it.
pub fn assert_is_current(file: &str, generated: &str) {
    let mut folders = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    let path =
        folders.find(|folder| folder.join("Cargo.lock").exists()).expect("the workspace has a lock file").join(file);
    if std::env::var_os("UPDATE_GENERATED").is_some() {
        latency_budget_core::util::files::write_atomically(&path, generated.as_bytes()).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == generated,
        "{file} is out of date; run the tests with UPDATE_GENERATED=1"
    );
}

/// For a generated page with a heading and a block of names for each group.
pub fn assert_lists_operators(file: &str, introduction: &str, groups: &[(&str, &str)]) {
    let section =
        |(heading, names): &(&str, &str)| format!("\n## {heading}\n\n```text\n{}\n```\n", textwrap::fill(names, 116));
    assert_is_current(file, &groups.iter().map(section).fold(introduction.to_owned(), |page, section| page + &section));
}

pub fn tensor(shape: &[i64]) -> latency_budget_core::model::Operand {
    latency_budget_core::model::Operand::Tensor {
        shape: shape.to_vec(),
        dtype: "float32".into(),
        layout: Default::default(),
    }
}

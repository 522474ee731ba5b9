//! What the unit tests share.

use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` turn a test into a fuzzer.
pub fn seeded() -> Config {
    let from_environment = Config::default();
    let rng_seed =
        if from_environment.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { from_environment.rng_seed };
    Config { rng_seed, failure_persistence: None, ..from_environment }
}

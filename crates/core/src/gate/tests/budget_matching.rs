//! Tests of which budgets apply to which layers, and of profiles that need no timing.

use super::*;

#[test]
fn counts_alone_time_nothing_and_no_budgets_still_measure() {
    let script = noisy(|_| STEADY);
    assert_eq!(verdicts(&script.check("total.macs = 1")), [Pass]);
    assert_eq!((script.plain_runs.candidate.get(), script.first_runs.get()), (0, 0));
    let checked = script.check("");
    assert_eq!((checked.cases[0].name.as_str(), checked.profile.unwrap().samples), ("m::runs", 24));
}

#[test]
fn an_exact_name_beats_a_pattern_and_the_tightest_pattern_wins() {
    let checked = noisy(|_| STEADY)
        .check("[profile.m.layers]\n'**' = '90ms'\n'block.*' = '40ms'\n'block.tiny' = '95ms'\nstem = false");
    let limits: Vec<_> = checked.cases.iter().map(|case| (case.name.as_str(), case.limit.unwrap() / 1e6)).collect();
    assert_eq!(
        limits,
        [("m::layer::block::p50", 90.0), ("m::layer::block.big::p50", 40.0), ("m::layer::block.tiny::p50", 95.0)]
    );
}

#[test]
fn a_budget_that_matches_nothing_fails_with_its_line() {
    let checked = noisy(|_| STEADY).check("[profile.m.layers]\nstme = '1s'\n'head*' = '1s'\nspare = '1s'");
    assert_eq!(verdicts(&checked), [Error; 3]);
    assert_eq!(
        checked.cases[0].message,
        "m: the model has no layer `stme`; did you mean `stem`?\n  budget        profiles.toml:4"
    );
    assert!(checked.cases[1].message.contains("no layer matches `head*`"));
    assert!(checked.cases[2].message.contains("exists, but was never called"));
}

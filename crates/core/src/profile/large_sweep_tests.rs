//! Checks that a mistake in a large sweep is reported, and only once, although the parser looks at only a few of the
//! sweep's points.

use std::path::Path;

use itertools::Itertools;

use super::{ParseOptions, Source, parse};

/// Returns the errors of a file with this many profiles, each with `body` and a sweep of 1,024 points.
fn errors(profiles: usize, body: &str) -> Vec<String> {
    // The values are in an order that puts neither the least nor the greatest at an end.
    let values = (17..=32).chain(1..=16).join(", ");
    let sweep = format!("sweep = {{ batch = [{values}], seq = [{values}] }}");
    let text = (0..profiles).map(|index| format!("[profile.p{index}]\nmodel = 'm.pt'\n{sweep}\n{body}\n")).join("");
    let source = Source::decode(Path::new("profiles.toml"), text.as_bytes()).unwrap();
    let error = parse(&source, ParseOptions::default()).map(drop).expect_err(body).to_string();
    error.split("\nerror: ").skip(1).map(str::to_owned).collect()
}

#[test]
fn each_profile_shows_its_mistake_once() {
    for (body, cause) in [
        ("input_shape = ['bach', 'seq']", "did you mean `batch`?"),
        ("input_shape = ['batch', 3]", "`seq` changes nothing"),
        ("input_shape = ['batch', 'seq']\ntotal.latency = 5", "needs a unit"),
        ("input_shape = ['batch', 'seq']\nat.batch_99.seed = 1", "`batch_99` is not a value"),
        ("input_shape = ['batch', 'seq', 100000, 100000]", "more than the limit of 16 GiB"),
    ] {
        let errors = errors(20, body);
        assert_eq!(errors.len(), 20, "{body}");
        assert!(errors.iter().all(|error| error.contains(cause)) && errors.iter().all_unique(), "{errors:?}");
    }
}

#[test]
fn a_mistake_at_one_point_is_shown_beside_the_others() {
    // 4 × 32 × 32 × 4,200,000 bytes are just past the limit, and 4 × 32 × 31 × 4,400,000 too.
    for (body, cause) in [
        ("input_shape = ['batch', 'seq', 4200000]", "more than the limit"),
        ("input_shape = ['batch', 'seq', 4400000]\nat.'batch_32::seq_32'.input_shape = [1]", "more than the limit"),
        ("input_shape = ['batch', 'seq']\nat.'batch_7::seq_20'.threads = 0", "a whole number from 1"),
        ("input_shape = ['batch', 'seq']\nmachine.gpu.at.seq_9.total = 5", "needs a unit"),
        ("input_shape = ['batch', 'seq']\nat.bach_12.seed = 1", "did you mean `batch_12`?"),
    ] {
        let errors = errors(1, &format!("{body}\nsed = 1"));
        assert!(errors.len() == 2 && errors[0].contains(cause) && errors[1].contains("`sed`"), "{body}: {errors:?}");
    }
}

//! The profile file and the report of each release go on opening. Those in tests/end-to-end/released are never
//! rewritten.

use latency_budget::Report;
use serde_json::Value;

use crate::support::*;

/// Whether `now` has every value that `then` had, in the same place. It may have more.
fn keeps_everything(now: &Value, then: &Value) -> bool {
    match then {
        Value::Object(fields) => fields.iter().all(|(key, value)| keeps_everything(&now[key], value)),
        Value::Array(items) => items.iter().enumerate().all(|(index, item)| keeps_everything(&now[index], item)),
        _ => now == then,
    }
}

#[test]
fn files_of_the_first_release_open_whole() {
    let stored = root().join("tests/end-to-end/released/1");
    let report = Report::load(stored.join("report.json")).unwrap();
    let as_written = serde_json::from_slice(&std::fs::read(stored.join("report.json")).unwrap()).unwrap();
    assert!(keeps_everything(&serde_json::to_value(&report).unwrap(), &as_written));

    let profiles = stored.join("profiles.toml");
    let listing = Project::new("").run(&["--list", "--machine", "ci", "--profiles", profiles.to_str().unwrap()]);
    assert_eq!(listing.assert_green().listed_cases(), report.cases.iter().map(|case| &case.name).collect::<Vec<_>>());
}

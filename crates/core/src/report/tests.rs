//! Checks the outputs that are made from a report, and how reports are saved, loaded and merged. The tables are
//! compared with the files in `snapshots/`, which `UPDATE_GENERATED=1` rewrites.

use unicode_width::UnicodeWidthStr;

use super::export::Exports;
use super::files::JSON_FILE;
use super::samples::{AWKWARD, case, layer, report};
use super::table::{Extent, Style};
use super::*;
use crate::model::Subject;
use crate::testing::assert_is_current;

fn plain(width: usize) -> Style {
    Style { width, colour: false }
}

#[test]
fn tables_fit_a_wide_and_a_narrow_terminal() {
    assert_is_current(
        "crates/core/src/report/snapshots/wide.txt",
        &table::render(&report(), Extent::Everything, plain(120)),
    );
    let mut one = report();
    one.profiles.truncate(1);
    assert_is_current(
        "crates/core/src/report/snapshots/narrow.txt",
        &table::render(&one, Extent::Everything, plain(56)),
    );
}

#[test]
fn a_thousand_deep_layers_fit_any_width() {
    let mut report = report();
    let deep = |index: usize| {
        layer(&format!("{}層{index}", "a_long_name.".repeat(index % 30)), "Linear", 1e3, index as f64, 5)
    };
    report.profiles[0].layers = (0..1000).map(deep).collect();
    for width in [40, 80, 200] {
        let text = table::render(&report, Extent::Everything, plain(width));
        assert!(text.lines().all(|line| line.width() <= width), "at {width}");
        assert!(text.contains("層999") && text.contains("Heaviest layers") && text.matches("\nLayer ").count() >= 20);
    }
}

#[test]
fn under_a_mix_the_tables_say_which_input_their_shapes_are_from() {
    let mut report = report();
    report.profiles.truncate(1);
    let profile = &mut report.profiles[0];
    let with_p90 = |p50: f64| Latency { p50, p90: Some(1.1 * p50), ..Latency::default() };
    let input = |value: &str, p50| ByInput {
        variable: "seq".into(),
        value: value.into(),
        runs: 9,
        latency_ns: with_p90(p50),
        slowdown: None,
    };
    profile.by_input = vec![input("16", 4e6), input("256", 50e6)];
    profile.counted_run = Some(CountedRun { name: "seq 256".into(), runs: 9, latency_ns: Some(with_p90(50e6)) });
    profile.layers.iter_mut().for_each(|layer| layer.counted_run_ns = layer.median().map(|time| 10.0 * time));
    profile.ops.iter_mut().for_each(|op| {
        op.latency_ns.iter_mut().for_each(|latency| latency.p50 *= 10.0);
        op.shapes.iter_mut().for_each(|calls| calls.time_ns = calls.time_ns.map(|time| 10.0 * time));
    });
    report.cases = vec![Case { metric: Some("p90".into()), ..case(Subject::Total, 55e6, 20e6) }];
    assert_is_current(
        "crates/core/src/report/snapshots/mix.txt",
        &table::render(&report, Extent::Everything, plain(120)),
    );
    assert!(summary::summary(&report, &report.profiles[0]).contains("240 M FLOPs for seq 256"));
    assert!(export::markdown::render(&report).contains("240 M for ` seq 256 `"));
}

#[test]
fn only_a_failure_is_red() {
    let text = table::render(&report(), Extent::Everything, Style { width: 120, colour: true });
    let red: Vec<&str> = text.lines().filter(|line| line.starts_with("\x1b[31m")).collect();
    assert!(red.len() == 1 && red[0].contains("conv") && red[0].contains("✗ 170%"), "{red:?}");
}

#[test]
fn names_are_never_read_as_markup_or_commands() {
    let mut report = report();
    report.profiles[0].layers.push(layer(AWKWARD, "\x1b[2J", 1e6, 1e6, 0));
    report.cases = vec![case(Subject::Op(AWKWARD.into()), 2.0, 1.0)];
    assert!(!html::render(&report).contains("<b>&"));
    assert!(!table::render(&report, Extent::Everything, plain(200)).contains('\x1b'));
    let annotation = "::error file=ci/profiles.toml,line=18,title=net%3A%3Abatch_1%3A%3Aop%3A%3A=<b>&\"a|`b`%2C%250A%0A%3A%3Ax%3A%3Ap50::op::=<b>&\"a|`b`,%250A%0A::x::p50 takes a while";
    assert_eq!(github::annotations(&report), [annotation]);
}

#[test]
fn an_excerpt_of_the_profile_file_keeps_its_layout_on_the_page() {
    let excerpt = "40 | thread = 1\n   | ^^^^^^";
    let error = Case { message: format!("profiles.toml has 1 error\n\n{excerpt}"), failed: true, ..Case::default() };
    assert!(html::render(&Report { cases: vec![error], ..Report::default() }).contains(excerpt));
}

#[test]
fn the_line_to_blame_is_annotated_once_beside_each_budget() {
    let blamed =
        |name: &str| Case { source: Some("net/a,b.py:42".into()), ..case(Subject::Layer(name.into()), 2.0, 1.0) };
    let annotations = github::annotations(&Report { cases: vec![blamed("a"), blamed("b")], ..report() });
    let places: Vec<&str> = annotations.iter().map(|it| it.split(",title=").next().unwrap()).collect();
    let budget = "::error file=ci/profiles.toml,line=18";
    assert_eq!(places, [budget, "::error file=net/a%2Cb.py,line=42", budget]);
}

#[test]
fn the_overview_of_any_model_fits_one_screen_with_its_blocks_folded() {
    let mut report = report();
    report.profiles.truncate(1);
    let block = |index: usize| {
        let others = (0..20).map(move |part| layer(&format!("layers.{index}.part_{part}"), "Linear", 1e3, 1e3, 0));
        let attention = layer(&format!("layers.{index}.self_attn"), "Attention", 2e6, 1e6, 0);
        others.chain([Layer { source: Some("net/model.py:42".into()), ..attention }])
    };
    report.profiles[0].layers = (0..4).flat_map(block).collect();
    let text = table::render(&report, Extent::Overview, plain(100));
    let first = text.lines().skip_while(|line| !line.starts_with("Heaviest")).nth(1).unwrap();
    assert_eq!(
        first.split_whitespace().collect::<Vec<_>>().join(" "),
        "layers.*.self_attn ×4 4 ms 98.0% net/model.py:42"
    );
    assert!(text.lines().count() <= 24, "{text}");
}

#[test]
fn a_comparison_claims_a_direction_only_if_its_whole_interval_does() {
    for (lower, upper, claim) in
        [(-0.6, -0.4, "is faster than old"), (-0.6, 0.1, "is not provably"), (0.1, 0.6, "is slower than old")]
    {
        let interval = Some(Interval { confidence: 0.99, lower: Some(lower), upper: Some(upper) });
        let total = Change { slowdown: (lower + upper) / 2.0, ..Change::default() };
        let baseline = Some(Comparison { source: "old".into(), interval, total, ..Comparison::default() });
        let text = table::comparison(&Profile { baseline, ..Profile::default() }, "", plain(100));
        assert!(text.contains(claim) && text.contains("99% interval"), "{text}");
    }
}

#[test]
fn markdown_fits_a_comment_however_much_fails() {
    let mut report = report();
    report.cases = (0..5000).map(|index| case(Subject::Layer(index.to_string()), 2.0, 1.0)).collect();
    let text = export::markdown::render(&report);
    assert!(text.len() < 65_536 && text.contains("more are in report.html") && text.contains("| ` net::batch_8 ` |"));
}

#[test]
fn a_run_that_checked_nothing_is_not_shown_as_green() {
    let passed = Report { cases: vec![case(Subject::Total, 1.0, 2.0)], ..report() };
    let skipped = Report { cases: vec![Case { verdict: Verdict::Skipped, ..Case::default() }], ..report() };
    for (report, sign, class) in
        [(passed, "✅", "tally pass"), (skipped, "⚠️", "tally skipped"), (report(), "❌", "tally fail")]
    {
        assert!(export::markdown::render(&report).contains(sign) && html::render(&report).contains(class), "{class}");
    }
}

#[test]
fn groups_sum_without_counting_a_child_twice() {
    let report = report();
    let profile = report.profile("net::batch_1").unwrap();
    let by_type = profile.sum_layers_by(|layer| layer.r#type.clone());
    assert_eq!(by_type["Conv2d"], Sum { calls: 2, time_ns: Some(4.4e6), macs: Some(120_000_000) });
    assert_eq!(by_type["BasicBlock"], Sum { calls: 1, time_ns: Some(0.2e6), macs: Some(0) });
    assert_eq!(profile.sum_ops_by(|_| "all")["all"], Sum { calls: 3, time_ns: Some(4.6e6), macs: Some(120_000_000) });
    assert_eq!(
        profile.leaves().map(|layer| layer.name.as_str()).collect::<Vec<_>>(),
        ["stem", "block.conv", "block.relu"]
    );
}

#[test]
fn a_saved_report_loads_whole_and_a_newer_one_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    report().save(folder.path(), &Exports::default()).unwrap();
    assert_eq!(Report::load(folder.path().join(JSON_FILE)).unwrap(), report());
    std::fs::write(folder.path().join("newer.json"), r#"{ "version": 2 }"#).unwrap();
    assert!(Report::load(folder.path().join("newer.json")).unwrap_err().to_string().contains("format version 2"));
}

#[test]
fn a_report_from_before_cases_had_subjects_gets_them() {
    let folder = tempfile::tempdir().unwrap();
    let mut old = report();
    old.cases.extend([case(Subject::Total, 1.0, 2.0), case(Subject::Layer("a::b".into()), 1.0, 2.0)]);
    let expected = old.clone();
    old.cases.iter_mut().for_each(|case| (case.subject, case.metric) = (None, None));
    old.save(folder.path(), &Exports::default()).unwrap();
    assert_eq!(Report::load(folder.path().join(JSON_FILE)).unwrap(), expected);
}

#[test]
fn shards_must_be_all_there_once() {
    let merged = |shards: &[(usize, usize)]| {
        let shard = |&(index, count): &(usize, usize)| Report {
            shard: Some(Shard { index, count }),
            cases: vec![case(Subject::Layer(index.to_string()), 1.0, 2.0)],
            ..Report::default()
        };
        let report = Report::merge(shards.iter().map(shard).collect());
        report.cases.into_iter().filter(|case| case.failed).map(|case| case.message).collect::<Vec<_>>()
    };
    assert!(merged(&[(2, 2), (1, 2)]).is_empty());
    assert_eq!(merged(&[(1, 3), (1, 3), (3, 3)]), ["shard 1/3 is repeated", "shard 2/3 is missing"]);
    assert_eq!(merged(&[(1, 2), (2, 3)]), ["the reports are from different splits: 1/2, 2/3"]);
}

#[test]
fn shards_must_be_of_one_commit_and_one_profile_file() {
    let shard = |index, change: fn(&mut Report, &mut Provenance)| {
        let commit = Some("1".repeat(40));
        let profiles_hash = Some("a".repeat(64));
        let mut provenance = Provenance {
            commit,
            dirty: Some(false),
            time: format!("0{index}:00"),
            profiles_hash,
            ..Provenance::default()
        };
        let cases = vec![case(Subject::Layer(format!("{index}")), 1.0, 2.0)];
        let mut report =
            Report { shard: Some(Shard { index, count: 2 }), file: Some("a.toml".into()), cases, ..Report::default() };
        change(&mut report, &mut provenance);
        Report { provenance: Some(provenance).filter(|it| !it.time.is_empty()), ..report }
    };
    let problem = |change| {
        let merged = Report::merge(vec![shard(1, |_, _| ()), shard(2, change)]);
        merged.cases.into_iter().filter(|case| case.failed).map(|case| case.message).collect::<String>()
    };
    assert_eq!(problem(|_, _| ()), "");
    assert!(
        problem(|_, it| it.commit = Some("2".repeat(40)))
            .ends_with("shard 1 is from commit 111111111; shard 2 is from commit 222222222")
    );
    assert!(problem(|_, it| it.dirty = Some(true)).ends_with("with uncommitted changes"));
    assert!(problem(|_, it| it.time.clear()).ends_with("no known commit"));
    assert!(problem(|_, it| it.profiles_hash = Some("b".repeat(64))).contains("different profile files"));
    assert!(problem(|report, _| report.file = Some("b.toml".into())).contains("shard 2 is from b.toml"));
}

#[test]
fn the_published_schema_is_that_of_the_types() {
    let schema = schemars::schema_for!(Report).to_value();
    assert_is_current("schemas/report.schema.json", &format!("{schema:#}\n"));
}

#[test]
fn undecided_cases_that_are_ignored_get_one_line() {
    let profile = Profile { name: "m".to_owned(), ..Profile::default() };
    let case = |index| Case {
        name: format!("case{index}"),
        profile: Some("m".to_owned()),
        verdict: Verdict::Inconclusive,
        failed: index == 0,
        ..Case::default()
    };
    let report = Report { cases: (0..38).map(case).collect(), profiles: vec![profile], ..Report::default() };
    for text in [summary::summary(&report, &report.profiles[0]), export::markdown::render(&report)] {
        assert!(text.contains("37 cases left undecided: case1, ") && !text.contains("case37"), "{text}");
    }
}

#[test]
fn a_missing_libtorch_is_none_in_rust_and_an_empty_string_in_the_file() {
    for (torch, in_the_file) in [(None, ""), (Some("2.15.0".to_owned()), "2.15.0")] {
        let machine = Machine { torch, ..Machine::default() };
        let json = serde_json::to_value(&machine).unwrap();
        assert_eq!(json["torch"], in_the_file);
        assert_eq!(serde_json::from_value::<Machine>(json).unwrap(), machine);
    }
}

#[test]
fn a_culprit_of_the_first_release_has_no_cause() {
    let culprit: Culprit = serde_json::from_str(r#"{ "name": "fc", "added_ns": 205.0 }"#).unwrap();
    assert_eq!(culprit.cause, None);
}

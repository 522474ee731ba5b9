//! A pull request that loosens the gate says so in every output.

use super::*;
use crate::support::assert_contains;

fn changes(project: &Project) -> Vec<String> {
    let run = project.run(&[]);
    let changes = run.report.gate_changes.into_iter().flat_map(|gate| gate.changes);
    changes.map(|change| format!("{}: {}", change.profile, change.description)).collect()
}

#[test]
fn each_way_to_loosen_the_gate_is_listed_and_no_way_to_tighten_it() {
    let budgets = "total = { slowdown = '3%', params = 32 }\nlayers.'**'.slowdown = '25%'\n";
    let other =
        "[profile.other]\nmodel = 'm.onnx'\nsweep.n = [1, 2]\nat.n_1.total.params = 40\nat.n_2.total.params = 50";
    let project = repository(&format!("{budgets}{other}"));
    let original = project.read("profiles.toml");
    for (old, new, expected) in [
        ("'3%'", "'35%'", &["m: total::slowdown is raised from 3% to 35%"][..]),
        ("'3%', params = 32", "'2%', params = 32, macs = '1G'", &[]),
        ("slowdown = '3%', ", "", &["m: total::slowdown of 3% is removed"]),
        ("'25%'", "'25%'\nlayers.head.slowdown = '80%'", &["m: layer::head::slowdown is raised from 25% to 80%"]),
        ("'25%'", "'25%'\nlayers.head = false", &["m: layer::head::slowdown of 25% is removed"]),
        ("= 50", "= 51", &["other at n_2: total::params is raised from 50 to 51"]),
        ("samples = 40", "inconclusive = 'skip'", &["m: `inconclusive` goes from fail to skip"]),
        ("baseline.git = 'main'", "", &["m: `baseline` goes from main to none"]),
        (other, "", &["other: the profile is deleted, with all its budgets"]),
        (
            "[profile.other]",
            "[profile.other]\nmachines = ['gpu']",
            &["other at n_1, n_2: its budgets are no longer checked"],
        ),
        ("[profile.other]", "[profile.renamed]", &[]),
        ("samples = 40", "machine.gpu.total.params = 33", &["m on gpu: total::params is raised from 32 to 33"]),
    ] {
        project.write("profiles.toml", &original);
        project.replace("profiles.toml", old, new);
        assert_eq!(changes(&project), expected, "{old} → {new}");
    }
    project.write("profiles.toml", original.replace("'main'", "'HEAD'"));
    project.commit();
    assert_eq!(changes(&project), ["m: `baseline` goes from main to HEAD"]);

    project.write("profiles.toml", original.replace(other, ""));
    project.write("other.toml", other);
    assert_eq!(changes(&project), [""; 0]);
}

#[test]
fn the_list_is_in_every_output_and_a_reason_stays_text() {
    let project = repository("total.slowdown = '3%'");
    append(&project, "[[profile.m.accepted]]\nreason = '<b>@team `now`'\nslowdown = '12%'\nlayers.a.b = '80%'");
    let mut command = project.command(&["--export", "markdown"]);
    command.env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", project.path("out/summary"));
    let run = project.run_command(&mut command).assert_green();
    let line = "m: accepts a slowdown of 12%, 80% in the layer a.b: <b>@team `now`";
    assert_contains(
        &run.stdout,
        &format!("This change loosens the gate, against main (merge base {}):\n  {line}", &head(&project)[..9]),
    );
    for file in ["out/summary", "out/report.md"] {
        assert_contains(&project.read(file), "1 passed, with a looser gate");
        assert_contains(&project.read(file), &format!("- `` {line} ``"));
    }
    assert_contains(&project.read("out/report.html"), "<q>&lt;b&gt;@team `now`</q>");
}

//! Tests of what the command writes, from runs of a scripted machine. tests/end-to-end has those that need git.

use std::path::PathBuf;

use itertools::Itertools;

use super::accept;
use crate::backend::Backends;
use crate::cache::Cache;
use crate::gate::Gate;
use crate::launcher::scripted::{ScriptedMachine, When};
use crate::plan::{Everything, Plan};
use crate::prepare::BaselineResolver;
use crate::profile::{self, ParseOptions, Source};
use crate::report::{Provenance, Report};
use crate::util::files::write_atomically;
use crate::util::hash::hash;

const PROFILE: &str = "[profile.m]\nmodel = 'm.pt'\nbaseline.dir = 'base'\n";
const COMPARED: &str = "total.slowdown = '3%'\nlayers.'**'.slowdown = '25%'\n";
/// The milliseconds of the baseline's layers `stem`, `block.big` and `block.tiny`.
const BEFORE: [f64; 3] = [4.0, 5.0, 1.0];

/// A folder with a profile file, and a copy of that in `base` which stands for the merge base.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new(text: &str) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("profiles.toml", text);
        folder.write("m.pt", "new");
        folder.write("base/m.pt", "old");
        folder.merge();
        folder
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("profiles.toml")
    }

    fn write(&self, name: &str, text: &str) {
        write_atomically(&self.0.path().join(name), text.as_bytes()).unwrap();
    }

    fn text(&self) -> String {
        std::fs::read_to_string(self.path()).unwrap()
    }

    fn merge(&self) {
        self.write("base/profiles.toml", &self.text());
    }

    /// Runs the gate on layers that take `after`, with noise that `seed` chooses.
    fn run(&self, after: [f64; 3], seed: u64) -> Report {
        self.run_points(|_| after, seed)
    }

    fn run_points(&self, after: impl Fn(&str) -> [f64; 3], seed: u64) -> Report {
        let source = Source::read(&self.path()).unwrap();
        let specs = profile::parse(&source, ParseOptions::default()).unwrap();
        let mut report = Report { provenance: Some(Provenance::now(&source.path, Some(&source))), ..Report::default() };
        for spec in &specs {
            let after = after(&spec.name);
            let mut machine = ScriptedMachine::new(move |when: When| {
                let within = |most: f64, key: u64| 1.0 + most * (2.0 * key as f64 / u64::MAX as f64 - 1.0);
                let process = (seed, when.process, when.baseline);
                let noise = within(0.01, hash(process)) * within(0.03, hash((process, when.run)));
                if when.baseline { BEFORE } else { after }.map(|millis| millis * noise)
            });
            machine.cost_of_slices = Some(1.0);
            let (backends, cache) = (Backends::default(), Cache::new(&self.0.path().join("cache")));
            let gate = Gate::new(BaselineResolver::new(&machine, &backends, &cache, &source, &specs, None, |_| ()));
            let plan = Plan::new(spec.clone());
            gate.check(&plan, gate.prepare(&plan, &Everything), &Everything, &|_| ()).add_to(&mut report);
        }
        report
    }

    /// Runs the gate, accepts its failures, and returns the lines that the file has gained.
    fn accept(&self, after: [f64; 3]) -> Vec<String> {
        let before = self.text();
        accept(&self.path(), &self.run(after, 0), "Worth it").unwrap();
        let is_new = |line: &&str| !before.lines().contains(line) && !line.starts_with('#') && !line.is_empty();
        self.text().lines().filter(is_new).map(str::to_owned).collect()
    }
}

fn failures(report: &Report) -> Vec<&str> {
    report.cases.iter().filter(|case| case.failed).map(|case| &*case.name).collect()
}

#[test]
fn an_accepted_slowdown_is_green_until_it_merges_and_then_allows_nothing() {
    let folder = Folder::new(&format!("{PROFILE}{COMPARED}"));
    let slower = [4.0, 5.0, 3.2];
    let added = folder.accept(slower);
    // The container `block` failed too, and is covered by the layer inside it.
    assert!(added.len() == 4 && added[3].starts_with("layers = { \"block.tiny\" = "), "{added:?}");
    for seed in 1..=10 {
        let report = folder.run(slower, seed);
        assert!(!report.failed() && (0.27..0.33).contains(&report.cases[0].accepted.unwrap()), "{}", folder.text());
    }
    assert_eq!(failures(&folder.run([5.6, 5.0, 3.2], 0)), ["m::total::slowdown", "m::layer::stem::slowdown"]);

    folder.merge();
    assert_eq!(failures(&folder.run([4.3, 5.3, 1.0], 0)), ["m::total::slowdown"]);
}

#[test]
fn a_second_entry_adds_only_what_the_first_does_not_allow() {
    let folder = Folder::new(&format!("{PROFILE}total.slowdown = '3%'\n"));
    folder.accept([6.0, 5.0, 1.0]);
    folder.accept([9.0, 5.0, 1.0]);
    let report = folder.run([9.0, 5.0, 1.0], 1);
    assert!(!report.failed() && (0.6..0.7).contains(&report.cases[0].accepted.unwrap()), "{}", folder.text());
}

#[test]
fn only_the_points_of_a_sweep_that_failed_are_allowed_more() {
    let folder = Folder::new(&format!("{PROFILE}sweep.n = [1, 8]\ninput_shape = ['n']\ntotal.slowdown = '3%'\n"));
    let only_large = |name: &str| if name == "m::n_8" { [6.0, 5.0, 1.0] } else { BEFORE };
    accept(&folder.path(), &folder.run_points(only_large, 0), "Worth it").unwrap();
    assert_eq!(failures(&folder.run([6.0, 5.0, 1.0], 1)), ["m::n_1::total::slowdown"]);
}

#[test]
fn recorded_times_that_failed_or_nearly_did_are_raised_and_others_are_left() {
    let budgets =
        "total = '11ms' # kept\nlayers.'s*' = '5ms'\nlayers.'block.big' = '5.4ms'\nlayers.'block.tiny' = '2ms'\n";
    let folder = Folder::new(&format!("{PROFILE}{budgets}"));
    let added = folder.accept([8.0, 5.0, 1.0]);
    let starts = ["total = \"19.", "layers.'block.big' = \"", "stem = \"1"];
    assert!(added.len() == 3 && starts.iter().all(|it| added.iter().any(|line| line.contains(it))), "{added:?}");
    assert!(folder.text().contains("# kept") && !folder.run([8.0, 5.0, 1.0], 1).failed());
}

#[test]
fn an_entry_fits_into_a_file_however_it_is_written_and_changes_no_other_line() {
    let keys = ["model = 'm.pt'", "baseline.dir = 'base'", "total.slowdown = '3%'"];
    let reason = "It's \"worth\" it \\ # [really]\nsee é";
    for text in [
        format!("#:schema x.json\n# About m.\n[profile.m]\n{}", keys.join("\n")),
        format!("\u{feff}[defaults]\r\nseed = 1\r\n\r\n  [profile.m] # m\r\n{}\r\n# end\r\n", keys.join("\r\n")),
        format!("[profile]\n{}\n", keys.map(|key| format!("m.{key}")).join("\n")),
        keys.map(|key| format!("profile.m.{key}\n")).join(""),
    ] {
        let folder = Folder::new(&text);
        accept(&folder.path(), &folder.run([6.0, 5.0, 1.0], 0), reason).unwrap();
        let edited = folder.text();
        let mut lines = edited.trim_start_matches('\u{feff}').lines();
        assert!(text.trim_start_matches('\u{feff}').lines().all(|old| lines.any(|new| new == old)), "{edited}");
        assert_eq!(edited.contains("\r\n"), edited.matches("\r\n").count() == edited.matches('\n').count());
        assert!(!text.starts_with("#:") || edited.starts_with("#:") && edited.contains("# About m.\n[profile.m]"));
        assert!(!folder.run([6.0, 5.0, 1.0], 1).failed(), "{edited}");
    }
    let inline = Folder::new(&format!("[profile]\nm = {{ {} }}\n", keys.join(", ")));
    inline.accept([6.0, 5.0, 1.0]);
    assert!(!inline.run([6.0, 5.0, 1.0], 1).failed(), "{}", inline.text());
}

#[test]
fn what_no_entry_could_allow_is_refused_with_its_remedy() {
    for (text, remedy) in [
        (format!("{PROFILE}total.slowdown = '-20%'"), "requires a speed-up"),
        (format!("{PROFILE}layers.stem.share = '10%'"), "Edit its limit"),
        (format!("{PROFILE}layers.absent = '1s'"), "It was not measured"),
        (format!("{}{COMPARED}", PROFILE.replace(".dir = 'base'", " = 'base/m.pt'")), "only against a baseline in git"),
        (format!("{PROFILE}total = '1s'"), "nothing to accept"),
    ] {
        let folder = Folder::new(&text);
        let error = accept(&folder.path(), &folder.run([6.0, 5.0, 1.0], 0), "Worth it").err().unwrap();
        assert!(error.to_string().contains(remedy) && folder.text() == text, "{error}");
    }
}

#[test]
fn a_run_of_another_profile_file_is_refused() {
    let folder = Folder::new(&format!("{PROFILE}{COMPARED}"));
    let report = folder.run([6.0, 5.0, 1.0], 0);
    folder.write("profiles.toml", &format!("{}# edited", folder.text()));
    let error = accept(&folder.path(), &report, "Worth it").err().unwrap();
    assert!(error.to_string().contains("profiles.toml changed after it began"), "{error}");
}

//! A Python model against its version in git.

use super::project;
use crate::support::{Project, assert_contains};

const COMPARED: &str = "baseline.git = 'main'\ntotal = { slowdown = '100%', output_error = '1%' }";

/// The function loops as often as a package of the repository and a data file say.
fn looping_project() -> Project {
    let bench = "
import latency_budget
from pack import work
def net():
    steps = int(open('steps.txt').read())
    def run():
        with latency_budget.layer('count'):
            return work.count(steps)
    return run";
    project(COMPARED, bench).on_a_branch(|project| {
        project.write("pack/__init__.py", "");
        project.write("pack/work.py", "def count(steps):\n    total = sum(range(steps))\n    return total\n");
        project.write("steps.txt", "10000");
    })
}

#[test]
fn only_what_the_model_imports_or_opens_is_a_change() {
    let project = looping_project();
    project.write("pack/unused.py", "1 / 0");
    project.write("notes.txt", "");
    project.commit();
    let run = project.run(&[]);
    assert!(run.green && run.report.profiles[0].same_as.is_some(), "{}", run.stdout);

    project.write("steps.txt", "1000000");
    let run = project.run(&[]);
    assert_contains(&run.case("net::total::slowdown").message, "sources: steps.txt");
    assert!(run.case("net::total::slowdown").failed && run.case("net::total::output_error").failed);
}

#[test]
fn a_slow_loop_is_red_with_its_layer_and_line_even_if_the_package_is_on_the_path() {
    let project = looping_project();
    project.replace("pack/work.py", "    return", "    for _ in range(30 * steps): total += 0\n    return");
    let run = project.run_command(project.command(&[]).env("PYTHONPATH", project.path("")));
    assert_contains(&run.case("net::total::slowdown").message, "count: its own code is slower, at pack/work.py:3");
    assert!(!run.case("net::total::output_error").failed);
}

#[test]
fn the_base_shares_ignored_weights_wherever_its_code_looks_for_them() {
    let bench = "
import pathlib
def net():
    folder = pathlib.Path(__file__).resolve().parent / 'made'
    steps = sum(int(file.read_text()) for file in folder.iterdir())
    return lambda: sum(range(steps)) * 0 + steps";
    let project = project(COMPARED, bench).on_a_branch(|project| project.write("made/weights", "10000"));
    project.replace("bench.py", "range(steps)", "range(30 * steps)");
    let run = project.run(&[]);
    assert_contains(&run.case("net::total::slowdown").message, "slower than the baseline, over");
    assert_eq!(run.case("net::total::output_error").estimate, Some(0.0));
}

#[test]
fn what_one_side_imports_or_sets_does_not_reach_the_other() {
    let bench = "
import os, sys
def net():
    steps = 300_000 if 'colorsys' in sys.modules or 'SLOW' in os.environ else 10_000
    return lambda: sum(range(steps))";
    let project = project(COMPARED, bench).on_a_branch(|_| ());
    for first_line in ["import colorsys", "import os; os.environ['SLOW'] = '1'"] {
        project.write("bench.py", format!("{first_line}{bench}"));
        assert_contains(&project.run(&[]).case("net::total::slowdown").message, "slower than the baseline, over");
    }
}

#[test]
fn a_file_that_a_build_makes_is_made_for_each_side() {
    let settings = format!("build = {{ command = 'sh make.sh', outputs = ['made/steps'] }}\n{COMPARED}");
    let bench = "def net():\n    steps = int(open('made/steps').read())\n    return lambda: sum(range(steps))";
    let project = project(&settings, bench).on_a_branch(|project| project.write("make.sh", "echo 10000 >made/steps"));
    project.replace("make.sh", "10000", "300000");
    let run = project.run(&[]);
    assert_contains(&run.case("net::total::slowdown").message, "slower than the baseline, over");
    assert_contains(&run.case("net::total::slowdown").message, "sources: make.sh");
}

#[test]
fn a_variable_that_leads_into_the_work_tree_leads_the_base_to_its_own_file() {
    let bench = "import os\ndef net(): return lambda steps=int(open(os.environ['STEPS']).read()): sum(range(steps))";
    let project = project(COMPARED, bench).on_a_branch(|project| project.write("steps.txt", "10000"));
    project.write("steps.txt", "300000");
    let run = project.run_command(project.command(&[]).env("STEPS", project.path("steps.txt")));
    run.assert_over_budget("net::total::slowdown");
}

#[test]
fn a_base_that_reaches_into_the_work_tree_is_refused_even_if_its_trial_is_cached() {
    let project = project(COMPARED, "").on_a_branch(|project| {
        let steps = project.path("steps.txt").display().to_string();
        project.write("bench.py", format!("def net(): return lambda n=int(open('{steps}').read()): sum(range(n))"));
        project.write("steps.txt", "10000");
    });
    assert!(project.run(&[]).assert_green().is_unchanged("net"));
    project.write("steps.txt", "300000");
    let cause = "its model used the work tree's steps.txt, which has changed";
    project.run(&[]).assert_error("net::total::slowdown", cause);
}

#[test]
fn an_ignored_extension_is_not_shared_when_its_sources_change() {
    let project = project(COMPARED, "def net(): return open('made/native.so').read").on_a_branch(|project| {
        project.write("made/native.so", "");
        project.write("src/lib.rs", "");
    });
    project.write("src/lib.rs", "// slower");
    project.run(&[]).assert_error("net::total::slowdown", "git ignores made/native.so");
}

#[test]
fn a_python_that_the_base_starts_has_the_bases_code() {
    let bench = "
import subprocess, sys
def net():
    steps = int(subprocess.check_output([sys.executable, '-Bc', 'import pack; print(pack.STEPS)']))
    return lambda: sum(range(steps))";
    let project =
        project(COMPARED, bench).on_a_branch(|project| project.write("src/pack/__init__.py", "STEPS = 10_000"));
    project.replace("src/pack/__init__.py", "10_000", "300_000");
    let run = project.run_command(project.command(&[]).env("PYTHONPATH", project.path("src")));
    run.assert_over_budget("net::total::slowdown");
}

#[test]
fn the_repositorys_copy_of_an_installed_module_is_the_one_that_runs() {
    // `shlex` stands for an installed package, and `webbrowser` for another that imports it.
    let bench = "import webbrowser\ndef net(): return lambda: sum(range(getattr(webbrowser.shlex, 'STEPS', 10_000)))";
    let project = project(COMPARED, bench).on_a_branch(|project| project.write("shlex.py", "STEPS = 10_000"));
    project.replace("shlex.py", "10_000", "300_000");
    project.run(&[]).assert_over_budget("net::total::slowdown");
}

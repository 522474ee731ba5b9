//! What a user is told when a Python model cannot be measured.

use super::project;
use crate::support::{Project, assert_contains};

fn error_of(project: &Project) -> String {
    let run = project.run(&[]);
    assert!(!run.green);
    run.report.cases[0].message.clone()
}

#[test]
fn an_exception_comes_with_the_users_traceback() {
    let error = error_of(&project("", "def helper():\n    return {}['key']\ndef net(): return lambda: helper()"));
    assert_contains(&error, "net: the model failed: KeyError: 'key'");
    assert_contains(&error, "bench.py\", line 2, in helper\n");
    assert!(!error.contains("_worker"), "{error}");
}

#[test]
fn each_mistake_is_named_with_where_it_was_looked_for() {
    for (settings, bench, expected) in [
        ("", "def nets(): pass", "bench.py has no function `net`; did you mean `nets`?"),
        ("", "import absent_package", "empty-python/bin/python3 looked in "),
        ("", "def net(): pass", "`net` returned nothing; it must return a module"),
        ("", "def net(size): pass", "cannot call `net`: missing a required argument: 'size'"),
        ("", "def net(): return lambda: (x for x in [1])", "it returned a generator, whose work is not done"),
        ("", "def net(): return lambda: {'words': map(str, [1])}", "it returned a map, whose work is not done"),
        ("", "import os\ndef net(): os._exit(0)", "bench.py:net ended its process"),
        ("", "import os\ndef net(): return os.abort", "SIGABRT"),
        ("sweep.size = [1]", "def net(): return int", "the variable `size` changes nothing"),
        ("input_shape = [1]", "def net(): return int", "`inputs` cannot apply, because `net` returns a function"),
        ("generate = { prompt = 1, tokens = 1 }", "", "`generate` does not apply to a Python model"),
    ] {
        assert_contains(&error_of(&project(settings, bench)), expected);
    }
}

#[test]
fn a_missing_file_or_interpreter_is_named() {
    let project = project("", "");
    std::fs::remove_file(project.path("bench.py")).unwrap();
    assert_contains(&error_of(&project), "there is no file /");

    let run = project.run_command(project.command(&[]).env("PATH", "/nowhere"));
    assert_contains(&run.report.cases[0].message, "no `python3` or `python` on the PATH, which is /nowhere");

    project.write("profiles.toml", "[profile.net]\nmodel = 'pack.bench:net'");
    assert_contains(&error_of(&project), "A Python model is written as model = { python =");
}

#[test]
fn defaults_for_other_models_are_no_mistake() {
    let project = project("[defaults]\ninput_shape = [1]\ncargo_profile = 'release'", "def net(): return int");
    let run = project.run(&[]);
    assert!(run.green, "{}", run.stdout);
}

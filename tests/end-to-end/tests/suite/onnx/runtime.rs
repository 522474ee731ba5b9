//! Which ONNX Runtime each side runs on, with which device and which options.

use std::os::unix::fs::PermissionsExt;

use latency_budget::report::Verdict;

use super::*;

#[test]
fn a_missing_device_is_never_replaced() {
    let tables = [("cuda", "device = 'cuda'"), ("mps", "device = 'mps'"), ("auto", "device = 'auto'")];
    let skipped = table("skipped", "identity", "device = 'cuda:1'\nif_unavailable = 'skip'");
    let run = run_without_libtorch(&(tables.map(|(name, rest)| table(name, "identity", rest)).concat() + &skipped));
    run.assert_error("cuda::runs", "a CPU-only build; set ORT_DYLIB_PATH");
    run.assert_error("mps::runs", "ONNX models run on cpu or cuda");
    assert_eq!((run.profile("auto").device.as_str(), run.case("skipped::runs").verdict), ("cpu", Verdict::Skipped));
    assert_contains(run.profile("auto").runtime.as_ref().unwrap(), "ONNX Runtime 1.");
}

#[test]
fn an_entry_of_the_configuration_takes_effect_or_is_warned_of() {
    let kernels = |run: &FinishedRun, name| {
        run.profile(name).ops.iter().flat_map(|op| &op.shapes).any(|it| it.name == "QLinearConv")
    };
    let config = "threads = 2\nonnx.config = { session.disable_quant_qdq = '1', 'session.disable_prepackin' = '1' }";
    let run = run_without_libtorch(&(table("plain", "net.qdq", "") + &table("set", "net.qdq", config))).assert_green();
    assert!(kernels(&run, "plain") && !kernels(&run, "set"));
    assert_eq!(run.profile("set").warnings.iter().filter(|it| it.contains("does not seem to know")).count(), 1);
    run.assert_warning("set", "`session.disable_prepackin`");
    run_without_libtorch(&table("m", "net", "onnx.config.session.enable_profiling = '1'"))
        .assert_refused("the harness's to set");
}

#[test]
fn the_users_own_library_wins_and_nothing_is_fetched() {
    let project = Project::without_libtorch(&table("m", "identity", ""));
    let mut command = project.command(&[]);
    let run =
        project.run_command(command.env("ORT_DYLIB_PATH", "/no/such.so").env("XDG_CACHE_HOME", project.path("home")));
    run.assert_error("m::runs", "cannot use /no/such.so");
    assert!(!project.path("home").exists());
}

#[test]
fn a_fetch_that_fails_says_why_and_leaves_no_library() {
    let project = Project::without_libtorch(&table("m", "identity", ""));
    project.write("bin/python3", "#!/bin/sh\necho > \"$TMPDIR/half\"\necho 'no route' >&2\nexit 1\n");
    std::fs::set_permissions(project.path("bin/python3"), PermissionsExt::from_mode(0o755)).unwrap();
    let mut command = project.command(&[]);
    command.env_remove("ORT_DYLIB_PATH").env("PATH", project.path("bin")).env("XDG_CACHE_HOME", project.path("home"));
    project.run_command(&mut command).assert_error("m::runs", "the installer failed: no route");
    let folder = project.path("home/latency-budget").read_dir().unwrap().next().unwrap().unwrap().path();
    assert_eq!(folder.read_dir().unwrap().map(|it| it.unwrap().file_name()).collect::<Vec<_>>(), ["fetch.lock"]);
}

const COMPARED: &str =
    "[profile.m]\nmodel = 'net/convs.onnx'\nbaseline.git = 'main'\nsamples = 20\ntotal.slowdown = '10000%'\n";
const SLOWDOWN: &str = "m::total::slowdown";

fn repository(prepare: impl FnOnce(&Project)) -> Project {
    Project::without_libtorch(COMPARED).on_a_branch(|project| {
        project.copy_convolutions("light", "net");
        prepare(project);
    })
}

fn run_without_a_library(project: &Project) -> FinishedRun {
    project.run_command(project.command(&[]).env_remove("ORT_DYLIB_PATH"))
}

fn library_of_release(release: &str) -> Vec<u8> {
    let own = latency_budget::internals::onnx::Library::of_release(release).unwrap();
    own.fetch(|_| ()).unwrap();
    std::fs::read(own.path).unwrap()
}

#[test]
fn each_side_runs_on_the_release_that_it_locks() {
    let project = repository(|project| project.write("requirements.txt", "onnxruntime==1.32.0"));
    project.write("requirements.txt", "onnxruntime==1.22.0");
    let run = run_without_a_library(&project).assert_green();
    assert_eq!(run.profile("m").runtime.as_deref(), Some("ONNX Runtime 1.22.0"));
    assert_eq!(run.comparison("m").differences, ["ONNX Runtime: 1.32.0 → 1.22.0"]);

    project.write("made/own.so", library_of_release("1.22.0"));
    let one_library = project.run_command(project.command(&[]).env("ORT_DYLIB_PATH", project.path("made/own.so")));
    one_library.assert_error(SLOWDOWN, "ORT_DYLIB_PATH names one library for both sides");

    project.write("profiles.toml", format!("{COMPARED}onnx.version = '1.32'"));
    assert!(run_without_a_library(&project).assert_green().is_unchanged("m"));
}

#[test]
fn a_changed_requirement_that_pins_nothing_is_an_error() {
    for (file, then, now) in [
        ("requirements.txt", "onnxruntime<1.23", "onnxruntime>=1.30"),
        ("requirements.txt", "onnxruntime<1.23", "onnxruntime==1.32.0"),
        ("environment.yml", "- onnxruntime=1.22", "- onnxruntime=1.32"),
        ("Dockerfile", "RUN pip install onnxruntime==1.22.0", "RUN pip install onnxruntime==1.32.0"),
    ] {
        let project = repository(|project| project.write(file, then));
        project.write(file, now);
        run_without_a_library(&project).assert_error(SLOWDOWN, "Set `onnx.version`");
    }
}

#[test]
fn a_library_that_is_replaced_at_the_same_path_is_the_bases_own() {
    let project = repository(|project| project.write("lib/libonnxruntime.so", "an earlier library"));
    project.write("lib/libonnxruntime.so", library_of_release("1.22.0"));
    for path in ["lib/libonnxruntime.so".into(), project.path("lib/libonnxruntime.so")] {
        let run = project.run_command(project.command(&[]).env("ORT_DYLIB_PATH", path));
        run.assert_error(SLOWDOWN, "the baseline: cannot use ");
        run.assert_error(SLOWDOWN, "/.checkout/");
    }
}

//! Which ONNX Runtime runs, on which device, and with which options.

use std::os::unix::fs::PermissionsExt;

use latency_budget::report::Verdict;

use super::*;

#[test]
fn a_missing_device_is_never_replaced() {
    let tables = [("cuda", "device = 'cuda'"), ("mps", "device = 'mps'"), ("auto", "device = 'auto'")];
    let skipped = table("skipped", "identity", "device = 'cuda:1'\nif_unavailable = 'skip'");
    let run = run(&(tables.map(|(name, rest)| table(name, "identity", rest)).concat() + &skipped));
    run.assert_error("cuda::runs", "a CPU-only build; set ORT_DYLIB_PATH");
    run.assert_error("mps::runs", "ONNX models run on cpu or cuda");
    assert_eq!((run.profile("auto").device.as_str(), run.case("skipped::runs").verdict), ("cpu", Verdict::Skipped));
    assert_contains(run.profile("auto").runtime.as_ref().unwrap(), "ONNX Runtime 1.");
}

#[test]
fn an_entry_of_the_configuration_takes_effect_or_is_warned_of() {
    let kernels = |run: &Finished, name| {
        run.profile(name).ops.iter().flat_map(|op| &op.shapes).any(|it| it.name == "QLinearConv")
    };
    let config = "threads = 2\nonnx.config = { session.disable_quant_qdq = '1', 'session.disable_prepackin' = '1' }";
    let run = run(&(table("plain", "net.qdq", "") + &table("set", "net.qdq", config))).assert_green();
    assert!(kernels(&run, "plain") && !kernels(&run, "set"));
    assert_eq!(run.profile("set").warnings.iter().filter(|it| it.contains("does not seem to know")).count(), 1);
    run.assert_warning("set", "`session.disable_prepackin`");
    crate::support::run(&table("m", "net", "onnx.config.session.enable_profiling = '1'"))
        .assert_refused("the harness's to set");
}

#[test]
fn the_users_own_library_wins_and_nothing_is_fetched() {
    let project = Project::new(&table("m", "identity", ""));
    let mut command = project.command(&[]);
    let run = project.finish(command.env("ORT_DYLIB_PATH", "/no/such.so").env("XDG_CACHE_HOME", project.path("home")));
    run.assert_error("m::runs", "cannot use /no/such.so");
    assert!(!project.path("home").exists());
}

#[test]
fn a_fetch_that_fails_says_why_and_leaves_no_library() {
    let project = Project::new(&table("m", "identity", ""));
    project.write("bin/python3", "#!/bin/sh\necho > \"$TMPDIR/half\"\necho 'no route' >&2\nexit 1\n");
    std::fs::set_permissions(project.path("bin/python3"), PermissionsExt::from_mode(0o755)).unwrap();
    let mut command = project.command(&[]);
    command.env_remove("ORT_DYLIB_PATH").env("PATH", project.path("bin")).env("XDG_CACHE_HOME", project.path("home"));
    project.finish(&mut command).assert_error("m::runs", "the installer failed: no route");
    let folder = project.path("home/latency-budget").read_dir().unwrap().next().unwrap().unwrap().path();
    assert_eq!(folder.read_dir().unwrap().map(|it| it.unwrap().file_name()).collect::<Vec<_>>(), ["fetch.lock"]);
}

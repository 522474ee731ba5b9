//! Model files under a `mix` of inputs, under `load` and with state that is carried from run to run, and the memory
//! that they hold.

use crate::support::array_files::npy;
use crate::support::*;

const ARCHIVE: &str = "../../../models/encoder.pt2";
const ONNX: &str = "../../../models/encoder.onnx";
const TOKENS: &str = "inputs = [{ shape = [1, 'length'], dtype = 'int64', range = [0, 256] }, { shape = [1, 'length'], dtype = 'int64', fill = 1 }]";

/// A `.npy` file of so many rows of ones.
fn rows(count: usize) -> Vec<u8> {
    npy(&format!("{count}, 128"), &1_f32.to_le_bytes().repeat(128 * count))
}

#[test]
fn a_mix_is_counted_by_its_most_expensive_run_and_served_by_several_callers() {
    let served =
        "mix.length = [128, 16, 16]\nload.concurrency = 3\nsamples = 90\ntotal = '10s'\nops.attention.macs = 2_097_152";
    let run =
        run(&(profile("a", ARCHIVE, &format!("{TOKENS}\n{served}")) + &profile("b", ONNX, served))).assert_green();
    for name in ["a", "b"] {
        assert_eq!(run.case(&format!("{name}::op::attention::macs")).estimate, Some(2_097_152.0));
        let profile = run.profile(name);
        assert!(
            profile
                .ops
                .iter()
                .flat_map(|op| &op.shapes)
                .all(|calls| !calls.name.contains("MatMul") || calls.time_ns > Some(0.0))
        );
        assert_eq!(profile.by_input.iter().map(|it| &*it.value).collect::<Vec<_>>(), ["16", "128"]);
        assert!(profile.load.as_ref().is_some_and(|load| load.concurrency == 3) && profile.layer_sum_ns.is_some());
    }
}

#[test]
fn an_input_of_a_mix_that_does_not_fit_is_named() {
    run(&profile("m", ARCHIVE, &format!("{TOKENS}\nmix.length = [16, 600]")))
        .assert_error("m::runs", "with length 600: the inputs do not fit");
}

#[test]
fn files_come_in_turn_and_a_pull_request_that_adds_one_is_compared_on_the_same() {
    let files = "model = 'm.pt'\ninputs = [{ files = 'samples/*.npy' }]\nsamples = 24\nbaseline.git = 'main'\ntotal = { macs = 1e9, output_error = '0%', latency = '10s' }";
    let project = Project::new(&format!("[profile.m]\n{files}")).on_a_branch(|project| {
        project.copy_fixture("stack.scripted.pt", "m.pt");
        project.write("samples/a.npy", rows(1));
        project.write("samples/b.npy", rows(64));
    });
    project.write("samples/c.npy", rows(2));
    let run = project.run(&[]).assert_green();
    let inputs = run.profile("m").by_input.iter().map(|it| (it.value.rsplit('/').next().unwrap(), it.runs));
    assert_eq!(inputs.collect::<Vec<_>>(), [("a.npy", 8), ("b.npy", 8), ("c.npy", 8)]);
    assert!(run.is_unchanged("m"));
    assert_contains(run.profile("m").outputs.as_ref().unwrap(), "64×");

    project.write("samples/a.npy", rows(3));
    assert!(project.run(&["output_error"]).profile("m").same_as.is_none());
    std::fs::remove_dir_all(project.path("samples")).unwrap();
    project.run(&[]).assert_error("m::total::macs", "`files` matches nothing: samples/*.npy");

    project.replace("profiles.toml", "files = 'samples/*.npy'", "shape = [1, 128]");
    project.run(&["output_error"]).assert_green();
}

#[test]
fn a_model_with_state_is_not_shared_among_callers() {
    let load = "load.concurrency = 2\nsamples = 8";
    let tables = [
        profile("buffers", "../../../models/decoder.pt2", load),
        profile("attribute", "serving/hoarder.scripted.pt", &format!("input_shape = [4, 4]\n{load}")),
        profile("stateless", "stack.scripted.pt", &format!("input_shape = [4, 128]\n{load}")),
    ];
    let run = run(&tables.concat());
    run.assert_error("buffers::runs", "a run changes its own `key_cache_0`");
    run.assert_error("attribute::runs", "a run changes its own `kept`; set concurrency = 1");
    assert!(!run.case("stateless::runs").failed);
}

#[test]
#[cfg(target_os = "linux")]
fn a_state_that_is_carried_grows_in_every_format_and_one_that_is_not_does_not() {
    let stream = "inputs = [{ shape = [4096] }, { shape = [2] }]\ntotal.growth = '2KiB'\nmax_time = '1s'";
    let tables = [("pt2", "state_in = 'state_out'"), ("scripted.pt", "1 = 'state_out'"), ("onnx", "state_in = 1")];
    let carried = tables.map(|(format, link)| {
        profile(&format!("'{format}'"), &format!("serving/stream.{format}"), &format!("{stream}\ncarry = {{ {link} }}"))
    });
    let others = profile("fresh", "serving/stream.onnx", stream)
        + &profile("typo", "serving/stream.pt2", "carry.state_in = 'state_ou'\ntotal.macs = 1");
    let run = run(&(carried.concat() + &others));
    assert_eq!(
        run.failures(),
        ["pt2::total::growth", "scripted.pt::total::growth", "onnx::total::growth", "typo::total::macs"]
    );
    assert_contains(&run.case("onnx::total::growth").message, "more memory after each run");
    run.assert_error("typo::total::macs", "did you mean `state_out`?");
}

#[test]
#[cfg(target_os = "linux")]
fn a_model_that_keeps_32_kibibytes_fails_its_growth_and_inputs_are_not_resident() {
    let memory_budgets = |shape: &str| {
        format!(
            "inputs = [{{ shape = {shape}, fill = 1 }}]\ntotal = {{ growth = '8KiB', resident = '8GiB' }}\nmax_time = '2s'"
        )
    };
    // The inputs of this mix take 100 MiB together.
    let many = format!(
        "mix.rows = {:?}\n{}",
        (2000..2100).collect::<Vec<_>>(),
        memory_budgets("['rows', 128]").replace("growth = '8KiB', ", "")
    );
    let tables = [
        profile("leaks", "serving/hoarder.scripted.pt", &memory_budgets("[64, 64]")),
        profile("one", "stack.scripted.pt", &memory_budgets("[2099, 128]")),
        profile("many", "stack.scripted.pt", &many),
    ];
    let run = run(&tables.concat());
    assert_eq!(run.failures(), ["leaks::total::growth"]);
    assert!((32_000..36_000).contains(&run.profile("leaks").total.growth_bytes.unwrap()));
    let [one, many] = ["one", "many"].map(|name| run.profile(name).total.resident_bytes.unwrap() >> 20);
    assert!(one.abs_diff(many) < 50, "{one} and {many} MiB");
}

#[test]
#[ignore = "needs scripts/zoo"]
fn zoo_resnet_keeps_nothing_and_a_package_has_several_callers() {
    let zoo = |name: &str, file: &str, rest: &str| profile(name, root().join("zoo").join(file).to_str().unwrap(), rest);
    let memory_budgets = "total = { growth = '8KiB', resident = '2GiB' }";
    let tables = [
        zoo("archive", "resnet18.pt2", memory_budgets),
        zoo("onnx", "onnx/resnet18.onnx", memory_budgets),
        zoo(
            "package",
            "compiled/encoder.compiled.pt2",
            &format!("{}\nload.concurrency = 2\nsamples = 40", TOKENS.replace("'length'", "16")),
        ),
    ];
    run(&tables.concat()).assert_green();
}

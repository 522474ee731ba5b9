//! A tch model or a routine is counted by the libtorch operators that it calls. Work that libtorch cannot see makes a
//! count an error, and never zero.

use crate::support::*;

#[test]
fn a_routines_operators_are_counted_and_timed_beside_its_own_code() {
    let budgets = "total = { macs = 24, memory = '48B' }\nlayers = { model = { macs = 24 }, tokenize = { macs = 1 } }\n\
                   ops.linear = { latency = '1s', macs = 24 }";
    let run = Project::new(&routine("m", "service", budgets)).run(&["--table"]);
    assert_eq!(run.failures(), ["m::layer::tokenize::macs"]);
    run.assert_error("m::layer::tokenize::macs", "`tokenize` does its work outside the operators that can be seen");
    let profile = run.profile("m");
    assert_eq!((profile.total.macs, profile.total.memory_bytes), (Some(24), Some(48)));
    assert_eq!(profile.ops.iter().map(|op| op.kind.as_str()).collect::<Vec<_>>(), ["linear", "relu"]);
    assert!(profile.own_code_ns > Some(0.1 * profile.layer("tokenize").unwrap().self_ns.unwrap()));
    assert_contains(&run.stdout, "\ncode outside operators ");
    run.assert_warning("m", "counts and memory are those of the operators only");
}

#[test]
fn work_in_another_runtime_or_on_another_thread_is_not_zero() {
    let budgets = "total = { macs = 1, memory = '1KiB' }";
    let tables = [
        profile("foreign", "foreign", budgets),
        profile("model", "threaded", budgets),
        routine("routine", "threaded_routine", budgets),
    ];
    let run = run(&tables.concat());
    for (name, cause) in
        [("foreign", "outside the operators"), ("model", "on other threads"), ("routine", "on other threads")]
    {
        run.assert_error(&format!("{name}::total::macs"), cause);
        run.assert_error(&format!("{name}::total::memory"), cause);
        assert_eq!((run.profile(name).total.macs, run.profile(name).total.memory_bytes), (None, None));
    }
}

#[test]
fn libtorchs_own_pool_is_not_another_thread() {
    let run = run(&profile(
        "m",
        "pooled",
        "input_shape = [64, 8, 32, 32]\nthreads = 2\ndtype = 'float64'\ntotal.macs = '1G'",
    ));
    assert_eq!(run.assert_green().profile("m").total.macs, Some(64 * 8 * 30 * 30 * 72));
}

#[test]
fn a_layer_whose_variables_are_elsewhere_has_no_parameter_count() {
    let run = run(&profile("m", "misnamed", "input_shape = [2, 4]\ntotal.params = '1M'\nlayers.'*'.params = 1"));
    run.assert_error("m::layer::fc::params", "`fc` uses the variables under `linear`");
    run.assert_error(
        "m::layer::private::params",
        "`private` uses weights that are not trainable variables under its own path",
    );
    run.assert_error("m::total::params", "the model uses weights that are not");
    assert_eq!(run.profile("m").layer("flatten").unwrap().params, Some(0));
}

#[test]
fn an_identity_and_a_weight_that_was_prepared_beforehand_keep_their_counts() {
    let budgets = "input_shape = [2, 4]\ntotal.params = 12\nlayers.'*' = { macs = 16, params = 12 }";
    let run = run(&profile("m", "prepared", budgets)).assert_green();
    let counts: Vec<_> = run.profile("m").layers.iter().map(|layer| (layer.macs, layer.params)).collect();
    assert_eq!(counts, [(Some(0), Some(0)), (Some(16), Some(12))]);
}

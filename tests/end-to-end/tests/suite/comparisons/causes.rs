//! A slowdown's message names what changed in the layer. These are the causes that are easy to miss, in each back end,
//! and the rule that one cause gets one message however many cases it fails.

use crate::support::*;

/// Which model is the slower depends on the CPU, and a layer that does other work is listed either way.
const ANY_SLOWDOWN: &str = "total.slowdown = '100000%'";

/// The profile `m`, which compares two files of fixtures/causes.
fn table(old: &str, new: &str, rest: &str) -> String {
    let baseline = fixture(&format!("causes/{old}"));
    profile(
        "m",
        &format!("causes/{new}"),
        &format!("baseline = '{}'\nconfidence = 0.9\nsamples = 60\n{rest}", baseline.display()),
    )
}

#[track_caller]
fn cause_of<'a>(run: &'a FinishedRun, layer: &str) -> &'a str {
    let changes = &run.comparison("m").changes;
    let change = changes.iter().find(|it| it.name == layer).unwrap_or_else(|| panic!("no {layer} in {changes:#?}"));
    change.cause.as_ref().unwrap()
}

#[cfg(feature = "onnx")]
#[test]
fn every_kind_of_attribute_is_a_cause_and_a_default_that_is_written_out_is_none() {
    let run = run_without_libtorch(&table("attributes_old.onnx", "attributes_new.onnx", ANY_SLOWDOWN)).assert_green();
    for (layer, cause) in [
        ("fc", "the accuracy_level of linear went from 4 to 0"),
        ("softmax", "the axis of softmax went from -1 to 0"),
        ("pad", "the mode of pad went from \"reflect\" to \"edge\""),
        ("act", "the alpha of leaky_relu went from 0.1 to 0.2"),
        ("table", "the keys_floats of label_encoder went from a list of 20 to a list of 400, and its values_floats"),
    ] {
        assert_contains(cause_of(&run, layer), cause);
    }
    for change in run.comparison("m").changes.iter().filter(|it| it.name == "same") {
        assert_contains(change.cause.as_ref().unwrap(), "the same work");
    }
}

#[cfg(feature = "onnx")]
#[test]
fn weights_that_became_inputs_are_named_in_each_layer_and_for_the_model() {
    let slower =
        run_without_libtorch(&table("constant_weights.onnx", "weights_as_inputs.onnx", ANY_SLOWDOWN)).assert_green();
    assert_contains(cause_of(&slower, "bn"), "its weights became inputs of the graph; no longer fused into conv");
    assert_contains(&slower.stdout, "weights that are inputs of the graph: 0 → 5 (conv.weight, bn.weight,");
    let faster =
        run_without_libtorch(&table("weights_as_inputs.onnx", "constant_weights.onnx", ANY_SLOWDOWN)).assert_green();
    assert_eq!(faster.comparison("m").differences[0], "weights that are inputs of the graph: 5 → 0");
}

#[cfg(feature = "libtorch")]
#[test]
fn a_tensor_that_only_one_side_passes_is_a_cause() {
    for (format, inputs) in [("pt2", ""), ("traced.pt", "input_shape = [1, 2, 64, 8]")] {
        let (old, new) = (format!("unmasked.{format}"), format!("masked.{format}"));
        let run = run(&table(&old, &new, &format!("{inputs}\n{ANY_SLOWDOWN}"))).assert_green();
        assert_eq!(cause_of(&run, "attention"), "the attn_mask of attention went from unset to float32 64×64");
    }
}

#[test]
fn a_wrapped_layer_is_neither_new_nor_renamed_and_what_the_wrapper_adds_is_named() {
    let formats = [
        (cfg!(feature = "libtorch"), "pt2", "fc: a wrapper (Normalised) adds ", "median"),
        (cfg!(feature = "libtorch"), "traced.pt", "fc: a wrapper (Normalised) adds ", "median"),
        (cfg!(feature = "onnx"), "onnx", "fc: a wrapper adds ", "topk"),
    ];
    for (_, format, wrapper, operator) in formats.into_iter().filter(|(is_built, ..)| *is_built) {
        let rest = "input_shape = [2048, 16]\ntotal.slowdown = '10%'";
        let run = run(&table(&format!("plain.{format}"), &format!("wrapped.{format}"), rest));
        let message = &run.case("m::total::slowdown").message;
        for part in [wrapper, operator, "\n  wrapped       fc → fc.inner\n"] {
            assert_contains(message, part);
        }
        assert!(!message.contains("new layer") && !message.contains("renamed"), "{message}");
        assert!(run.comparison("m").added_layers.is_empty());
    }
}

#[cfg(feature = "libtorch")]
#[test]
fn one_cause_is_told_once_and_again_for_a_case_that_runs_alone() {
    const CAUSE: &str = "relu became sort";
    const ONE_BLOCK: &str = "m::layer::blocks.1.act::slowdown";
    let budgets = "total.slowdown = '10%'\nlayers.'**'.slowdown = '25%'";
    let project = Project::new(&table("blocks.pt2", "sorting_blocks.pt2", budgets));
    let on_github = [("GITHUB_ACTIONS", "true"), ("GITHUB_STEP_SUMMARY", "summary.md")];
    let run = project.run_command(project.command(&[]).envs(on_github));
    assert_eq!((run.failures().len(), run.stdout.matches(" ... FAILED\n").count()), (8, 8), "{}", run.stdout);
    let (annotations, log): (Vec<&str>, Vec<&str>) = run.stdout.lines().partition(|line| line.starts_with("::error"));
    for text in [log.join("\n"), annotations.concat().replace("%0A", "\n"), project.read("summary.md")] {
        assert_eq!(text.matches(CAUSE).count(), 1, "{text}");
        assert_eq!(text.matches(" against a budget of 25%").count(), 7, "{text}");
        assert_contains(&text, &format!("\n    {ONE_BLOCK}: +"));
    }
    assert_eq!(
        log.iter().filter(|line| line.starts_with("---- ")).collect::<Vec<_>>(),
        [&"---- m::total::slowdown ----"]
    );
    assert_contains(&run.case(ONE_BLOCK).message, CAUSE);

    for variables in [None, Some(("NEXTEST_RUN_ID", "1"))] {
        let alone = project.run_command(project.command(&["--exact", ONE_BLOCK]).envs(variables));
        assert_contains(&alone.stdout, &format!("---- {ONE_BLOCK} ----\n"));
        assert_contains(&alone.stdout, CAUSE);
    }
}

//! The culprit, its cause and its line, in each format that has layers.

use latency_budget::report::{Comparison, Culprit, Verdict};

use crate::support::*;

const FORMATS: [&str; 3] = ["pt2", "traced.pt", "scripted.pt"];
const SCRIPT: &str = "scripts/export/culprit_models.py";
const ROWS: &str = "[128, 256]";
const CASE: &str = "m::total::slowdown";

/// Where the models were exported, the script had another path.
fn project(profiles: &str) -> Project {
    let project = Project::new(profiles);
    project.write(SCRIPT, std::fs::read(root().join(SCRIPT)).unwrap());
    project
}

fn line_of(code: &str) -> Option<String> {
    let script = std::fs::read_to_string(root().join(SCRIPT)).unwrap();
    Some(format!("{SCRIPT}:{}", script.lines().position(|line| line.contains(code)).unwrap() + 1))
}

fn table(format: &str, [old, new]: [&str; 2], shape: &str, rest: &str) -> String {
    let baseline = fixture(&format!("culprits/{old}.{format}"));
    let inputs = if format == "pt2" { String::new() } else { format!("input_shape = {shape}") };
    profile(
        "m",
        &format!("culprits/{new}.{format}"),
        &format!("baseline = '{}'\n{inputs}\nconfidence = 0.9\n{rest}", baseline.display()),
    )
}

fn in_each_format(models: [&str; 2], shape: &str, budgets: &str, check: impl Fn(&Finished, &Comparison)) {
    for format in FORMATS {
        println!("as {format}");
        let run = project(&table(format, models, shape, budgets)).run(&[]);
        check(&run, run.profile("m").baseline.as_ref().unwrap());
    }
}

fn named<'a>(comparison: &'a Comparison, name: &str) -> &'a Culprit {
    comparison.changes.iter().find(|it| it.name == name).unwrap_or_else(|| panic!("no {name} in {comparison:#?}"))
}

#[test]
fn an_inserted_dropout_is_the_one_new_layer_and_fails_nothing() {
    in_each_format(["mlp", "shifted"], ROWS, "layers.'*'.slowdown = '900%'", |run, comparison| {
        assert_eq!((run.failures(), &comparison.added_layers[..]), (vec![], &["0".to_owned()][..]));
        let verdicts: Vec<Verdict> = run.report.cases.iter().map(|case| case.verdict).collect();
        assert!(verdicts[0] == Verdict::Skipped && !verdicts[1..].contains(&Verdict::Skipped), "{verdicts:?}");
        assert_eq!(run.profile("m").layer("3").unwrap().baseline_name.as_deref(), Some("2"));
    });
}

#[test]
fn under_a_prefix_the_adapters_are_to_blame_and_a_wrapped_layer_keeps_its_case() {
    let budgets = "total.slowdown = '10%'\nlayers = { 'wrapped.0' = { slowdown = '100%' }, '2' = { slowdown = '1%' } }";
    in_each_format(["mlp", "adapted"], ROWS, budgets, |run, comparison| {
        let mut first: Vec<&str> = comparison.changes[..2].iter().map(|it| &*it.name).collect();
        first.sort();
        assert_eq!(first, ["wrapped.0.down", "wrapped.0.up"]);
        assert_eq!(comparison.changes[0].source, line_of("self.up(self.down(x))"));
        assert_contains(&run.case(CASE).message, "wrapped.0.up: new layer (Linear), with 134 M MACs, at scripts/");
        assert_contains(&run.case(CASE).message, "\n  new layers    wrapped.0.down, wrapped.0.up\n");
        assert_eq!(run.case("m::layer::wrapped.0::slowdown").verdict, Verdict::Fail);
        run.assert_error("m::layer::2::slowdown", "the baseline's layer `2` is now `wrapped.2`");
    });
}

#[test]
fn an_added_copy_comes_first_with_its_line_and_then_the_layout_that_it_lost() {
    in_each_format(["frames", "copied"], "[1, 128, 128, 64]", "total.slowdown = '10%'", |run, comparison| {
        let (first, line) = (&comparison.changes[0], line_of("copied = x.permute"));
        assert_eq!((&*first.name, &*first.cause, &first.source), ("", "new contiguous", &line));
        assert_eq!(run.case(CASE).source, line);
        assert_contains(&named(comparison, "conv").cause, "from channels-last to contiguous, because of contiguous");
        assert_eq!(run.profile("m").layer("conv").unwrap().source, line_of("self.conv(copied)"));
    });
}

/// Which of the two is slower depends on the CPU.
#[test]
fn another_dtype_is_the_cause() {
    in_each_format(["mlp", "bfloat16"], ROWS, "total.slowdown = '100000%'", |_, comparison| {
        let linear = comparison.changes.iter().find(|it| it.layers == ["0", "2", "4"]).expect("the linear layers");
        assert_eq!(linear.cause, "float32 → bfloat16");
        let dtypes = [&linear.ops[0].before, &linear.ops[0].after].map(|work| work.clone().unwrap().dtype.unwrap());
        assert_eq!(dtypes, ["float32", "bfloat16"]);
    });
}

#[test]
fn a_consumer_has_the_time_and_its_producer_the_blame() {
    in_each_format(["rows", "columns"], "[1048576]", "total.slowdown = '10%'", |run, comparison| {
        let cause = "consumer: its input went from contiguous to transposed, because of t in producer, at ";
        assert_contains(run.case(CASE).message.lines().nth(2).unwrap(), cause);
        assert_eq!(comparison.ranking[0].source, line_of("1024).t()"));
    });
}

#[test]
fn a_count_is_ranked_by_what_was_added_and_github_gets_the_line() {
    let project = project(&table("pt2", ["mlp", "adapted"], ROWS, "total.macs = '30M'"));
    let run = project.finish(project.command(&[]).env("GITHUB_ACTIONS", "true"));
    assert_contains(&run.case("m::total::macs").message, "\n  +134 M MACs   wrapped.0.down: new layer");
    let place = line_of("self.up(self.down(x))").unwrap().replace(':', ",line=");
    assert_contains(&run.stdout, &format!("\n::error file={place},"));
}

#[test]
fn operators_take_no_more_than_their_layers() {
    let run = run(&profile("m", "parity/encoder.pt2", "")).assert_green();
    let profile = run.profile("m");
    let in_layers = profile.layers.iter().filter_map(|it| it.self_ns).chain(profile.total.self_ns).sum::<f64>();
    let in_operators: f64 = profile.ops.iter().flat_map(|op| &op.shapes).map(|it| it.time_ns.unwrap()).sum();
    assert!((0.1..1.5).contains(&(in_operators / in_layers)), "{in_operators} against {in_layers}");
}

/// The file that `cargo latency compare` writes.
fn compare(old: &str, new: &str) -> Finished {
    let budgets = "baseline.profile = 'old'\ntotal = { slowdown = '0.0001%', output_error = '0%' }";
    project(&(profile("old", old, "") + &profile("new", new, budgets))).run(&["--compare"])
}

#[test]
fn compare_answers_either_way_and_lends_an_archives_inputs_to_a_file_without_any() {
    let slower = compare("stack.pt2", "stack_heavy.scripted.pt").assert_green();
    for part in ["new is slower than old", "99% interval", "outputs       the ", "middle: matmul is called 100 times"] {
        assert_contains(&slower.stdout, part);
    }
    assert!(slower.profile("new").baseline.as_ref().unwrap().interval.as_ref().unwrap().lower > Some(0.0));
    assert_contains(&compare("stack_heavy.scripted.pt", "stack.pt2").assert_green().stdout, "new is faster than old");
    compare("ones.npy", "stack.pt2").assert_refused("cannot load");
}

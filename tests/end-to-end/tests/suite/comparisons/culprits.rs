//! A slowdown names the layer that is to blame, the cause and the line of source code, in each of PyTorch's formats
//! that has layers. scripts/export/culprit_models.py made each pair of models.

use latency_budget::report::{Comparison, Culprit, Verdict};

use crate::support::*;

const FORMATS: [&str; 3] = ["pt2", "traced.pt", "scripted.pt"];
const SCRIPT: &str = "scripts/export/culprit_models.py";
const ROWS: &str = "[128, 256]";

/// The project has the models' script, though not at the path that it had when they were exported.
fn project(profiles: &str) -> Project {
    let project = Project::new(profiles);
    project.write(SCRIPT, std::fs::read(root().join(SCRIPT)).unwrap());
    project
}

/// The place in the script of the first line that has this code.
fn line_of(code: &str) -> Option<String> {
    let script = std::fs::read_to_string(root().join(SCRIPT)).unwrap();
    Some(format!("{SCRIPT}:{}", script.lines().position(|line| line.contains(code)).unwrap() + 1))
}

/// Two models of fixtures/culprits, and the shape of the input that both take.
struct Change {
    baseline: &'static str,
    candidate: &'static str,
    input_shape: &'static str,
}

const ADDED_ADAPTERS: Change = Change { baseline: "mlp", candidate: "adapted", input_shape: ROWS };

impl Change {
    /// The profile that compares the two in this format, and is named for the format.
    fn table(&self, format: &str, settings: &str) -> String {
        let baseline = fixture(&format!("culprits/{}.{format}", self.baseline));
        // Random values would be drawn anew for each run, which takes longer than these models do.
        let inputs = format!("inputs = [{{ shape = {}, fill = 1 }}]", self.input_shape);
        let settings = format!("baseline = '{}'\n{inputs}\nconfidence = 0.9\n{settings}", baseline.display());
        profile(&format!("'{format}'"), &format!("culprits/{}.{format}", self.candidate), &settings)
    }

    fn run_in_each_format(&self, settings: &str) -> FinishedRun {
        project(&FORMATS.map(|format| self.table(format, settings)).concat()).run(&[])
    }
}

fn culprit<'a>(comparison: &'a Comparison, name: &str) -> &'a Culprit {
    comparison.changes.iter().find(|it| it.name == name).unwrap_or_else(|| panic!("no {name} in {comparison:#?}"))
}

/// A culprit's line begins with what it added. Its place varies, since stalls on a busy machine add a line above it.
fn first_culprit_line(message: &str) -> &str {
    message.lines().find(|line| line.starts_with("  +")).unwrap_or_else(|| panic!("no culprit in:\n{message}"))
}

#[test]
fn an_inserted_dropout_is_the_one_new_layer_and_fails_nothing() {
    let change = Change { baseline: "mlp", candidate: "shifted", input_shape: ROWS };
    let run = change.run_in_each_format("samples = 60\nlayers.'*'.slowdown = '900%'").assert_green();
    for format in FORMATS {
        assert_eq!(run.comparison(format).added_layers, ["0"], "{format}");
        let cases = run.report.cases.iter().filter(|case| case.name.starts_with(format));
        let verdicts: Vec<Verdict> = cases.map(|case| case.verdict).collect();
        assert!(verdicts[0] == Verdict::Skipped && !verdicts[1..].contains(&Verdict::Skipped), "{}", run.stdout);
        assert_eq!(run.profile(format).layer("3").unwrap().baseline_name.as_deref(), Some("2"), "{format}");
    }
}

#[test]
fn under_a_prefix_the_adapters_are_to_blame_and_a_wrapped_layer_keeps_its_case() {
    let budgets = "total.slowdown = '10%'\nlayers = { 'wrapped.0' = { slowdown = '100%' }, '2' = { slowdown = '1%' } }";
    let run = ADDED_ADAPTERS.run_in_each_format(&format!("samples = 28\n{budgets}"));
    for format in FORMATS {
        let changes = &run.comparison(format).changes;
        let mut first: Vec<&str> = changes[..2].iter().map(|it| &*it.name).collect();
        first.sort();
        assert_eq!(first, ["wrapped.0.down", "wrapped.0.up"], "{format}");
        assert_eq!(changes[0].source, line_of("self.up(self.down(x))"), "{format}");
        let message = &run.case(&format!("{format}::total::slowdown")).message;
        assert_contains(message, "wrapped.0.up: new layer (Linear), with 134 M MACs, at scripts/");
        assert_contains(message, "\n  new layers    wrapped.0.down, wrapped.0.up\n");
        run.assert_over_budget(&format!("{format}::layer::wrapped.0::slowdown"));
        run.assert_error(&format!("{format}::layer::2::slowdown"), "the baseline's layer `2` is now `wrapped.2`");
    }
}

#[test]
fn an_added_copy_comes_first_with_its_line_and_then_the_layout_that_it_lost() {
    let change = Change { baseline: "frames", candidate: "copied", input_shape: "[1, 128, 128, 64]" };
    // One pair in eight times the layers, and it takes some two dozen of those to rank these two.
    let run = change.run_in_each_format("samples = 200\ntotal.slowdown = '10%'");
    let line = line_of("copied = x.permute");
    for format in FORMATS {
        let comparison = run.comparison(format);
        let first = &comparison.changes[0];
        assert_eq!(
            (&*first.name, first.cause.as_deref(), &first.source),
            ("", Some("new contiguous"), &line),
            "{}",
            run.stdout
        );
        assert_eq!(run.case(&format!("{format}::total::slowdown")).source, line, "{format}");
        assert_contains(
            culprit(comparison, "conv").cause.as_ref().unwrap(),
            "from channels-last to contiguous, because of contiguous",
        );
        assert_eq!(run.profile(format).layer("conv").unwrap().source, line_of("self.conv(copied)"), "{format}");
    }
}

#[test]
fn another_dtype_is_the_cause() {
    let change = Change { baseline: "mlp", candidate: "bfloat16", input_shape: ROWS };
    // Which of the two is slower depends on the CPU, and the change is listed either way.
    let run = change.run_in_each_format("samples = 20\ntotal.slowdown = '100000%'");
    for format in FORMATS {
        let changes = &run.comparison(format).changes;
        let linear = changes.iter().find(|it| it.layers == ["0", "2", "4"]).expect("the linear layers");
        assert_eq!(linear.cause.as_deref(), Some("float32 → bfloat16"), "{format}");
        let dtypes = [&linear.ops[0].before, &linear.ops[0].after].map(|work| work.clone().unwrap().dtype.unwrap());
        assert_eq!(dtypes, ["float32", "bfloat16"], "{format}");
    }
}

#[test]
fn a_consumer_has_the_time_and_its_producer_the_blame() {
    let change = Change { baseline: "rows", candidate: "columns", input_shape: "[1048576]" };
    let run = change.run_in_each_format("samples = 60\ntotal.slowdown = '10%'");
    for format in FORMATS {
        let cause = "consumer: its input went from contiguous to transposed, because of t in producer, at ";
        assert_contains(first_culprit_line(&run.case(&format!("{format}::total::slowdown")).message), cause);
        assert_eq!(run.comparison(format).ranking[0].source, line_of("1024).t()"), "{format}");
    }
}

#[test]
fn a_count_is_ranked_by_what_was_added_and_github_gets_the_line() {
    let project = project(&ADDED_ADAPTERS.table("pt2", "total.macs = '30M'"));
    let run = project.run_command(project.command(&[]).env("GITHUB_ACTIONS", "true"));
    assert_contains(&run.case("pt2::total::macs").message, "\n  +134 M MACs   wrapped.0.down: new layer");
    let place = line_of("self.up(self.down(x))").unwrap().replace(':', ",line=");
    assert_contains(&run.stdout, &format!("\n::error file={place},"));
}

/// Runs the profiles that `cargo latency compare` writes for two files.
fn compare(old: &str, new: &str) -> FinishedRun {
    let budgets = "baseline.profile = 'old'\nsamples = 28\ntotal = { slowdown = '0.0001%', output_error = '0%' }";
    project(&(profile("old", old, "") + &profile("new", new, budgets))).run(&["--compare"])
}

#[test]
fn compare_answers_either_way_and_lends_an_archives_inputs_to_a_file_without_any() {
    let slower = compare("stack.pt2", "stack_heavy.scripted.pt").assert_green();
    for part in ["new is slower than old", "99% interval", "outputs       the ", "middle: matmul is called 100 times"] {
        assert_contains(&slower.stdout, part);
    }
    assert!(slower.comparison("new").interval.as_ref().unwrap().lower > Some(0.0));
    assert_contains(&compare("stack_heavy.scripted.pt", "stack.pt2").assert_green().stdout, "new is faster than old");
    compare("ones.npy", "stack.pt2").assert_refused("cannot load");
}

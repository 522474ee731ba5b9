//! The harness's part of `cargo latency compare OLD NEW`, which says how two model files differ in speed and outputs.
//!
//! The subcommand writes a file of two profiles, of which the second has the first as its baseline, and runs the
//! harness on it with `--compare`. The gate measures them as usual. But this is a question and not a test, so the
//! result is printed as an answer, and a slower model is no failure.

use anyhow::{Context, Result, anyhow, bail};

use super::invocation::Invocation;
use super::output;
use super::progress::Progress;
use crate::model::{Metric, Sides};
use crate::plan::Everything;
use crate::profile::ProfileSpec;
use crate::report::{self, Case, Verdict, table};
use crate::util::display::number;

/// Lets each of the two profiles take its example inputs from the other's model file, if its own has none.
pub fn share_inputs(specs: &mut [ProfileSpec]) {
    let other_files: Vec<_> = specs.iter().rev().map(|spec| spec.model().file().map(ToOwned::to_owned)).collect();
    for (spec, other_file) in specs.iter_mut().zip(other_files) {
        spec.settings.setup.inputs_from = other_file;
    }
}

/// Compares the two models and prints the answer. Returns whether their outputs could be compared as well as their
/// times.
pub fn compare(invocation: &Invocation) -> Result<bool> {
    let Invocation { arguments, gate, plans, .. } = invocation;
    let [baseline, candidate] = &plans[..] else { bail!("--compare takes a file of two profiles") };
    let names = Sides { candidate: candidate.spec.name.as_str(), baseline: baseline.spec.name.as_str() };
    report::clear(&arguments.report_folder(), &arguments.exports)?;
    let prepared = gate.prepare(candidate, &Everything);
    let progress = Progress::new(1);
    let checked = progress.measure(names.candidate, |stage| gate.check(candidate, prepared, &Everything, stage))?;
    progress.finish(|| ());

    let case_of = |metric: Metric| {
        let case = checked.cases.iter().find(|case| case.metric.as_deref() == Some(metric.label()));
        case.context("--compare needs both budgets")
    };
    let slowdown = case_of(Metric::Slowdown)?;
    let output_error = case_of(Metric::OutputError)?;
    let Some(mut profile) = checked.profile.clone().filter(|_| slowdown.verdict != Verdict::Error) else {
        return Err(error_naming_its_model(slowdown, names));
    };
    if profile.same_as.is_some() {
        let answer =
            format!("{} has the same bytes as {}, so there is nothing to compare", names.candidate, names.baseline);
        output::print_line(arguments, &answer);
        return Ok(true);
    }
    profile.baseline.as_mut().context(slowdown.headline().to_owned())?.source = names.baseline.to_owned();
    let answer = table::comparison(&profile, &describe_outputs(output_error), output::style(arguments));
    let report = report::Report { profiles: vec![profile], ..invocation.new_report() };
    output::print_line(arguments, &(output::tables(arguments, &report) + &answer));
    report.save(&arguments.report_folder(), &arguments.exports)?;
    output::print_line(arguments, &output::where_reports_are(arguments));
    Ok(output_error.verdict != Verdict::Error)
}

/// Turns a case that met an error into an error that begins with the name of the model at fault.
fn error_naming_its_model(case: &Case, names: Sides<&str>) -> anyhow::Error {
    let cause = cause_of_error(case);
    match cause.strip_prefix("the baseline: ") {
        Some(cause) => anyhow!("{}: {cause}", names.baseline),
        None => anyhow!("{}: {cause}", names.candidate),
    }
}

/// Cuts the cause out of the message that `explain` wrote for an error. That begins with the profile's name, and ends
/// with lines about a baseline and a budget that the user did not write. Any other message gives its headline.
fn cause_of_error(case: &Case) -> &str {
    let without_name = case.profile.as_ref().and_then(|name| case.message.strip_prefix(name)?.strip_prefix(": "));
    let Some(text) = without_name else { return case.headline() };
    let end = ["\n  baseline ", "\n  budget "].into_iter().filter_map(|label| text.find(label)).min();
    &text[..end.unwrap_or(text.len())]
}

/// Says how the two models' outputs differ, from the `output_error` case.
fn describe_outputs(case: &Case) -> String {
    match case.estimate {
        Some(0.0) => "the same, to the last bit".to_owned(),
        Some(error) => format!("the worst is {}% from the old one, as ‖new − old‖ ÷ ‖old‖", number(100.0 * error)),
        None => case.headline().split_once("`output_error`: ").map_or(cause_of_error(case), |(_, why)| why).to_owned(),
    }
}

//! `cargo latency compare`: a question about two models, to which "slower" is an answer and no failure.

use anyhow::{Context, Result, bail};

use super::invocation::Invocation;
use super::output;
use super::progress::Progress;
use crate::model::Metric;
use crate::plan::Everything;
use crate::profile::ProfileSpec;
use crate::report::{self, Case, Verdict, table};
use crate::util::display::number;
use crate::util::files;

/// A side that has no example inputs takes the other's.
pub fn lend_inputs(specs: &mut [ProfileSpec]) {
    let files: Vec<_> = specs.iter().rev().map(|spec| spec.model().file().map(ToOwned::to_owned)).collect();
    specs.iter_mut().zip(files).for_each(|(spec, other)| spec.settings.setup.inputs_from = other);
}

fn cause(case: &Case) -> &str {
    let message = case.profile.as_ref().and_then(|name| case.message.strip_prefix(name)?.strip_prefix(": "));
    let ends = ["\n  baseline ", "\n  budget "].map(|label| message?.find(label));
    message.map_or(case.headline(), |text| &text[..ends.into_iter().flatten().min().unwrap_or(text.len())])
}

fn outputs(case: &Case) -> String {
    match case.estimate {
        Some(0.0) => "the same, to the last bit".to_owned(),
        Some(error) => format!("the worst is {}% from the old one, as ‖new − old‖ ÷ ‖old‖", number(100.0 * error)),
        None => case.headline().split_once("`output_error`: ").map_or(cause(case), |(_, why)| why).to_owned(),
    }
}

/// The second profile has the first as its baseline. Returns whether all could be compared.
pub fn compare(invocation: &Invocation) -> Result<bool> {
    let Invocation { arguments, gate, plans, .. } = invocation;
    let [old, new] = &plans[..] else { bail!("--compare takes a file of two profiles") };
    let out = arguments.out();
    report::clear(&out, &arguments.exports)?;
    let (prepared, progress) = (gate.prepare(new, &Everything), Progress::new(1));
    let checked = progress.step(&new.spec.name, |stage| gate.check(new, prepared, &Everything, stage))?;
    progress.finish(|| ());
    let of = |metric: Metric| checked.cases.iter().find(|case| case.metric.as_deref() == Some(metric.label()));
    let (time, values) = of(Metric::Slowdown).zip(of(Metric::OutputError)).context("--compare needs both budgets")?;
    let Some(mut profile) = checked.profile.clone().filter(|_| time.verdict != Verdict::Error) else {
        let (side, cause) = cause(time).strip_prefix("the baseline: ").map_or((new, cause(time)), |cause| (old, cause));
        bail!("{}: {cause}", side.spec.name)
    };
    if profile.same_as.is_some() {
        output::say(
            arguments,
            &format!("{} has the same bytes as {}, so there is nothing to compare", new.spec.name, old.spec.name),
        );
        return Ok(true);
    }
    profile.baseline.as_mut().context(time.headline().to_owned())?.source.clone_from(&old.spec.name);
    let answer = table::comparison(&profile, &outputs(values), output::style(arguments));
    let report = report::Report { profiles: vec![profile], ..invocation.new_report() };
    let tables = output::tables(arguments, &report);
    output::say(arguments, &(tables + &answer));
    report.save(&out, &arguments.exports)?;
    output::say(arguments, &format!("reports are in {}", files::shortened(&out).display()));
    Ok(values.verdict != Verdict::Error)
}

//! Scores the architectures that `scripts/check-architectures` exported against PyTorch's record of each.

mod comparison;
mod exceptions;
#[expect(dead_code, unused_imports, reason = "the suite uses the rest")]
#[path = "../support/mod.rs"]
mod support;

use std::collections::BTreeMap;
use std::process::ExitCode;

use comparison::{ASPECTS, CHILD_FLAG, Compared, MACS, Outcome};

/// How well an architecture agrees with PyTorch, from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Agreement {
    Equal,
    /// It is equal, but for the MACs of operators that PyTorch does not count.
    EqualWhereCounted,
    /// It differs in a way that exceptions.rs accepts.
    Excepted,
    Differs,
    /// PyTorch itself refuses the architecture.
    NotScored,
}

fn judge_aspect(name: &str, aspect: &str, (differences, uncounted): &Compared) -> (Agreement, String) {
    let differences = &differences[aspect];
    // A line has room for two differences, but someone who names a few architectures wants to see them all.
    let shown = if std::env::args().len() > 1 { differences.len() } else { differences.len().min(2) };
    let more =
        if shown < differences.len() { format!(", and {} more", differences.len() - shown) } else { String::new() };
    let listed = differences[..shown].join("; ") + &more;
    match (differences.is_empty(), exceptions::reason(name, aspect), uncounted) {
        (false, None, _) => (Agreement::Differs, format!("{aspect} DIFFER: {listed}")),
        (false, Some(reason), _) => (Agreement::Excepted, format!("{aspect} differ, as {reason}: {listed}")),
        (true, Some(_), _) => (Agreement::Differs, format!("{aspect} equal, so their EXCEPTION IS STALE")),
        (true, None, Some(remark)) if aspect == MACS => {
            (Agreement::EqualWhereCounted, format!("{aspect} equal in the layers that can be compared: {remark}"))
        }
        (true, None, _) => (Agreement::Equal, format!("{aspect} equal")),
    }
}

fn judge(name: &str) -> (Agreement, String) {
    match comparison::compare(name) {
        Outcome::Refused(error) => (Agreement::NotScored, format!("outside the score: PyTorch's {error}")),
        Outcome::Failed(error) => {
            (Agreement::Differs, format!("DOES NOT RUN: {}", error.split_whitespace().collect::<Vec<_>>().join(" ")))
        }
        Outcome::Compared(compared) => {
            let (agreements, texts): (Vec<_>, Vec<_>) =
                ASPECTS.iter().map(|aspect| judge_aspect(name, aspect, &compared)).unzip();
            (agreements.into_iter().max().unwrap(), texts.join(" | "))
        }
    }
}

/// Prints a line for each architecture and the score, and says whether the check passes.
fn score(names: &[String]) -> Result<bool, String> {
    let index = comparison::read("index.json").ok_or("nothing has been exported; run scripts/check-architectures")?;
    let index: Vec<(String, String)> = serde_json::from_value(index).unwrap();
    if let Some(unknown) = names.iter().find(|name| index.iter().all(|(_, known)| known != *name)) {
        return Err(format!("no such architecture: {unknown}"));
    }
    let mut tally = BTreeMap::<Agreement, usize>::new();
    for (field, name) in index.iter().filter(|(_, name)| names.is_empty() || names.contains(name)) {
        let (agreement, text) = judge(name);
        let draft = if comparison::is_draft(name) { "(from `draft_export`) " } else { "" };
        println!("{field:<18} {name:<18} {draft}{text}");
        *tally.entry(agreement).or_default() += 1;
    }
    let of = |agreement| tally.get(&agreement).copied().unwrap_or_default();
    let agreeing = of(Agreement::Equal) + of(Agreement::EqualWhereCounted);
    let scored = agreeing + of(Agreement::Excepted) + of(Agreement::Differs);
    println!("\nscore: {agreeing} of {scored} agree with PyTorch");
    println!("  {:>2} of those run products that its counter passes over", of(Agreement::EqualWhereCounted));
    println!("  {:>2} differ as a stated exception", of(Agreement::Excepted));
    println!("  {:>2} differ otherwise, or do not run", of(Agreement::Differs));
    println!("  {:>2} more are outside the score, because PyTorch refuses them", of(Agreement::NotScored));
    Ok(scored > 0 && of(Agreement::Differs) == 0)
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let passed = match &arguments[..] {
        [flag, name] if flag == CHILD_FLAG => {
            println!("{}", serde_json::to_string(&comparison::compare_in_this_process(name)).unwrap());
            true
        }
        names => score(names).inspect_err(|error| eprintln!("{error}")).unwrap_or(false),
    };
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

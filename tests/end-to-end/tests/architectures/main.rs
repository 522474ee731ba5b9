//! Scores the architectures that `scripts/check-architectures` exported against PyTorch's record of each.

mod comparison;
#[path = "../suite/differences.rs"]
mod differences;
mod exceptions;
#[expect(dead_code, reason = "the suite uses the rest")]
#[path = "../suite/references.rs"]
mod references;
#[expect(dead_code, reason = "the suite uses the rest")]
#[path = "../suite/support.rs"]
mod support;

use std::collections::BTreeMap;
use std::process::ExitCode;

use comparison::{ASPECTS, CHILD_FLAG, Compared, MACS, Outcome};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Equal,
    /// Equal, but for the MACs of operators that PyTorch does not count.
    EqualWhereCounted,
    Excepted,
    Differs,
    Outside,
}

fn judge_aspect(name: &str, aspect: &str, (differences, uncounted): &Compared) -> (Standing, String) {
    let differences = &differences[aspect];
    // Every difference is too much for a line, and is what someone who named a few wants to see.
    let shown = if std::env::args().len() > 1 { differences.len() } else { differences.len().min(2) };
    let more =
        if shown < differences.len() { format!(", and {} more", differences.len() - shown) } else { String::new() };
    let listed = differences[..shown].join("; ") + &more;
    match (differences.is_empty(), exceptions::reason(name, aspect), uncounted) {
        (false, None, _) => (Standing::Differs, format!("{aspect} DIFFER: {listed}")),
        (false, Some(reason), _) => (Standing::Excepted, format!("{aspect} differ, as {reason}: {listed}")),
        (true, Some(_), _) => (Standing::Differs, format!("{aspect} equal, so their EXCEPTION IS STALE")),
        (true, None, Some(remark)) if aspect == MACS => {
            (Standing::EqualWhereCounted, format!("{aspect} equal in the layers that can be compared: {remark}"))
        }
        (true, None, _) => (Standing::Equal, format!("{aspect} equal")),
    }
}

fn judge(name: &str) -> (Standing, String) {
    match comparison::compare(name) {
        Outcome::Refused(error) => (Standing::Outside, format!("outside the score: PyTorch's {error}")),
        Outcome::Failed(error) => {
            (Standing::Differs, format!("DOES NOT RUN: {}", error.split_whitespace().collect::<Vec<_>>().join(" ")))
        }
        Outcome::Compared(compared) => {
            let (standings, texts): (Vec<_>, Vec<_>) =
                ASPECTS.iter().map(|aspect| judge_aspect(name, aspect, &compared)).unzip();
            (standings.into_iter().max().unwrap(), texts.join(" | "))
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
    let mut tally = BTreeMap::<Standing, usize>::new();
    for (field, name) in index.iter().filter(|(_, name)| names.is_empty() || names.contains(name)) {
        let (standing, text) = judge(name);
        let draft = if comparison::is_draft(name) { "(from `draft_export`) " } else { "" };
        println!("{field:<18} {name:<18} {draft}{text}");
        *tally.entry(standing).or_default() += 1;
    }
    let of = |standing| tally.get(&standing).copied().unwrap_or_default();
    let agreeing = of(Standing::Equal) + of(Standing::EqualWhereCounted);
    let scored = agreeing + of(Standing::Excepted) + of(Standing::Differs);
    println!("\nscore: {agreeing} of {scored} agree with PyTorch");
    println!("  {:>2} of those run products that its counter passes over", of(Standing::EqualWhereCounted));
    println!("  {:>2} differ as a stated exception", of(Standing::Excepted));
    println!("  {:>2} differ otherwise, or do not run", of(Standing::Differs));
    println!("  {:>2} more are outside the score, because PyTorch refuses them", of(Standing::Outside));
    Ok(scored > 0 && of(Standing::Differs) == 0)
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

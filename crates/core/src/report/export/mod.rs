//! `--export`: the report in the formats of other tools.

mod bencher;
mod csv;
mod github_benchmark;
mod junit;
pub(crate) mod markdown;
mod tensorboard;
mod trace;

use std::path::Path;

use anyhow::Result;

use super::{Latency, Profile, Report};
use crate::model::Subject;
use crate::util::files::write_atomically;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Export {
    Csv,
    Junit,
    Markdown,
    Trace,
    Tensorboard,
    Bencher,
    GithubBenchmark,
}

impl Export {
    /// The files that it replaces on each run. TensorBoard's add up to a history instead.
    fn files(self) -> &'static [&'static str] {
        match self {
            Self::Csv => &["report.csv"],
            Self::Junit => &["junit.xml"],
            Self::Markdown => &["report.md"],
            Self::Trace => &["trace.json"],
            Self::Tensorboard => &[],
            Self::Bencher => &["bencher.json", "bencher-v1.json"],
            Self::GithubBenchmark => &["github-benchmark.json"],
        }
    }
}

/// The flags that choose exports, which `cargo latency merge` has too.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Exports {
    /// Write these formats too
    #[arg(long, env = "LATENCY_EXPORT", value_name = "LIST", value_delimiter = ',', ignore_case = true, action = clap::ArgAction::Append)]
    export: Vec<Export>,
    /// TensorBoard's step [default: the Unix time]
    #[arg(long, env = "LATENCY_STEP", value_name = "N")]
    step: Option<i64>,
}

impl Exports {
    pub(super) fn files(&self) -> impl Iterator<Item = &'static str> {
        self.export.iter().flat_map(|export| export.files()).copied()
    }

    pub(super) fn write(&self, report: &Report, folder: &Path) -> Result<()> {
        let json = |value: serde_json::Value| format!("{value:#}\n").into_bytes();
        for export in &self.export {
            let contents = match export {
                Export::Csv => vec![csv::render(report)?],
                Export::Junit => vec![junit::render(report)?.into()],
                Export::Markdown => vec![markdown::render(report).into()],
                Export::Trace => vec![trace::render(report).to_string().into()],
                Export::Bencher => vec![json(bencher::version_0(report)), json(bencher::version_1(report))],
                Export::GithubBenchmark => vec![json(github_benchmark::render(report))],
                Export::Tensorboard => {
                    let (name, events) = tensorboard::render(report, self.step);
                    write_atomically(&folder.join(name), &events)?;
                    continue;
                }
            };
            export
                .files()
                .iter()
                .zip(contents)
                .try_for_each(|(name, bytes)| write_atomically(&folder.join(name), &bytes))?;
        }
        Ok(())
    }
}

/// The total, a layer or a kind of operator, in the terms that they share.
struct Figures<'a> {
    subject: Subject,
    r#type: &'a str,
    calls: u64,
    latency: Option<&'a Latency>,
    self_ns: Option<f64>,
    macs: Option<u64>,
    params: Option<u64>,
}

fn figures(profile: &Profile) -> impl Iterator<Item = Figures<'_>> {
    let total = &profile.total;
    let total = Figures {
        subject: Subject::Total,
        r#type: "",
        calls: 1,
        latency: total.latency_ns.as_ref(),
        self_ns: None,
        macs: total.macs,
        params: total.params,
    };
    let layers = profile.layers.iter().map(|layer| Figures {
        subject: layer.subject(),
        r#type: &layer.r#type,
        calls: layer.calls,
        latency: layer.latency_ns.as_ref(),
        self_ns: layer.self_ns,
        macs: layer.macs,
        params: layer.params,
    });
    let ops = profile.ops.iter().map(|op| Figures {
        subject: Subject::Op(op.kind.clone()),
        r#type: "",
        calls: op.calls,
        latency: op.latency_ns.as_ref(),
        self_ns: None,
        macs: op.macs,
        params: None,
    });
    std::iter::once(total).chain(layers).chain(ops)
}

/// The total and the layers that have a budget: services that keep a history charge by the series.
fn tracked<'a>(report: &'a Report, profile: &'a Profile) -> impl Iterator<Item = Figures<'a>> {
    let budgeted = report.budget_use(profile);
    figures(profile).filter(move |figures| figures.subject == Subject::Total || budgeted.contains_key(&figures.subject))
}

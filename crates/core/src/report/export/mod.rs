//! `--export`: writes a report in the formats of other tools, such as JUnit, TensorBoard and Bencher. This file has the
//! flag and the name of each format's files, and each format has a module of its own. To add one, give it a variant of
//! `Export`, and the compiler will name the two matches to extend.

mod bencher;
mod csv;
mod figures;
mod github_benchmark;
mod junit;
pub(crate) mod markdown;
mod tensorboard;
mod trace;

use std::path::Path;

use anyhow::Result;

use super::types::Report;
use crate::util::files::write_atomically;

/// A format that `--export` can name.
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
    /// Returns the files that the export replaces on each run. TensorBoard has none, since its files add up to a
    /// history.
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
    /// Returns the files that the chosen exports replace on each run.
    pub(super) fn files(&self) -> impl Iterator<Item = &'static str> {
        self.export.iter().flat_map(|export| export.files()).copied()
    }

    /// Writes each chosen export into `folder`.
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
                    let tensorboard::EventFile { name, events } = tensorboard::render(report, self.step);
                    write_atomically(&folder.join(name), &events)?;
                    continue;
                }
            };
            for (name, bytes) in export.files().iter().zip(contents) {
                write_atomically(&folder.join(name), &bytes)?;
            }
        }
        Ok(())
    }
}

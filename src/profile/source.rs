//! The text of a profile file, and errors that point into it.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::{Context, Result, anyhow, bail};

use crate::display;

const MAX_BYTES: u64 = 8 << 20;

/// A mistake in the file.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub span: Range<usize>,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Encoding {
    Utf8 { byte_order_mark: bool },
    Utf16 { big_endian: bool },
}

/// A profile file.
pub struct Source {
    pub(crate) path: PathBuf,
    /// Decoded, and without a byte-order mark.
    pub text: String,
    encoding: Encoding,
    line_starts: Vec<usize>,
}

impl Source {
    /// Takes UTF-8, or UTF-16 with a byte-order mark.
    pub fn read(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {}", path.display()))?;
        Self::decode(path, &bytes).with_context(|| format!("cannot use {}", path.display()))
    }

    pub(crate) fn decode(path: &Path, bytes: &[u8]) -> Result<Self> {
        if bytes.len() as u64 > MAX_BYTES {
            bail!("it is larger than the limit of {}", display::bytes(MAX_BYTES as f64));
        }
        let (encoding, body) = match bytes {
            [0xef, 0xbb, 0xbf, body @ ..] => (Encoding::Utf8 { byte_order_mark: true }, body),
            [0xff, 0xfe, body @ ..] => (Encoding::Utf16 { big_endian: false }, body),
            [0xfe, 0xff, body @ ..] => (Encoding::Utf16 { big_endian: true }, body),
            body => (Encoding::Utf8 { byte_order_mark: false }, body),
        };
        let text = match encoding {
            Encoding::Utf8 { .. } => String::from_utf8(body.to_vec()).map_err(|error| {
                let line = body[..error.utf8_error().valid_up_to()].split(|byte| *byte == b'\n').count();
                anyhow!("line {line} is not valid UTF-8; save the file as UTF-8")
            })?,
            Encoding::Utf16 { big_endian } => {
                let (pairs, odd) = body.as_chunks::<2>();
                let unit = if big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
                let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
                String::from_utf16(&units).ok().filter(|_| odd.is_empty()).context("it is not valid UTF-16")?
            }
        };
        if text.contains('\0') {
            bail!("it holds NUL bytes, so it is binary or UTF-16 without a byte-order mark; save it as UTF-8");
        }
        let line_starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Ok(Self { path: path.to_owned(), text, encoding, line_starts })
    }

    /// `text` in the encoding that this file came in.
    pub fn encode(&self, text: &str) -> Vec<u8> {
        match self.encoding {
            Encoding::Utf8 { byte_order_mark: false } => text.into(),
            Encoding::Utf8 { byte_order_mark: true } => format!("\u{feff}{text}").into(),
            Encoding::Utf16 { big_endian } => {
                let bytes = if big_endian { u16::to_be_bytes } else { u16::to_le_bytes };
                std::iter::once(0xfeff).chain(text.encode_utf16()).flat_map(bytes).collect()
            }
        }
    }

    /// The folder that the file's paths are relative to.
    pub(crate) fn folder(&self) -> PathBuf {
        let path = std::path::absolute(&self.path).unwrap_or_else(|_| self.path.clone());
        path.parent().map(Path::to_owned).unwrap_or_default()
    }

    pub(crate) fn line_of(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset)
    }

    pub(crate) fn render(&self, problems: &[Problem]) -> String {
        let path = self.path.display().to_string();
        let rendered = problems.iter().map(|problem| {
            // One line of context, so that the cost does not grow with the file.
            let line = self.line_of(problem.span.start);
            let start = self.line_starts[line - 1];
            let text = self.text[start..].lines().next().unwrap_or_default();
            let within = |offset: usize| (offset - start).min(text.len());
            let mark = AnnotationKind::Primary.span(within(problem.span.start)..within(problem.span.end));
            let snippet = Snippet::source(text).line_start(line).path(&path).annotation(mark);
            Renderer::plain().render(&[Level::ERROR.primary_title(&problem.message).element(snippet)])
        });
        display::joined(rendered, "\n\n")
    }
}

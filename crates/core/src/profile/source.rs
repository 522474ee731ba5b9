//! The text of a profile file. `Source` reads and decodes the file, and renders each mistake in it with its line, as a
//! compiler would. It remembers the encoding, so that `--record` can write the file back as it was.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::{Context, Result, bail};
use encoding_rs::{Encoding, UTF_8, UTF_16BE};
use itertools::Itertools;

use crate::util::display;

/// A larger file is refused unread, since it cannot be a profile file.
const MAX_BYTES: u64 = 8 << 20;

/// A mistake in the file.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    /// The bytes of `Source::text` that the message is about.
    pub span: Range<usize>,
    pub message: String,
}

/// A profile file.
pub struct Source {
    pub(crate) path: PathBuf,
    /// The decoded text, without a byte-order mark.
    pub text: String,
    /// The encoding that the file's byte-order mark names, if it has one.
    marked_as: Option<&'static Encoding>,
    /// The offset in `text` at which each line begins.
    line_starts: Vec<usize>,
}

impl Source {
    /// Reads a file in UTF-8, or in UTF-16 with a byte-order mark.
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
        let (text, encoding, malformed) = UTF_8.decode(bytes);
        if malformed {
            let line = text.split(char::REPLACEMENT_CHARACTER).take(1).flat_map(|valid| valid.split('\n')).count();
            bail!("line {line} is not valid {}; save the file as UTF-8", encoding.name());
        }
        if text.contains('\0') {
            bail!("it holds NUL bytes, so it is binary or UTF-16 without a byte-order mark; save it as UTF-8");
        }
        let line_starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let marked_as = Encoding::for_bom(bytes).map(|(encoding, _)| encoding);
        Ok(Self { path: path.to_owned(), text: text.into_owned(), marked_as, line_starts })
    }

    /// Returns `text` in the encoding that this file came in.
    pub fn encode(&self, text: &str) -> Vec<u8> {
        let Some(encoding) = self.marked_as else { return text.into() };
        let marked = format!("\u{feff}{text}");
        // encoding_rs reads UTF-16, and does not write it.
        let unit = if encoding == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes };
        if encoding == UTF_8 { marked.into() } else { marked.encode_utf16().flat_map(unit).collect() }
    }

    /// Returns the folder that the file's paths are relative to.
    pub(crate) fn folder(&self) -> PathBuf {
        let path = std::path::absolute(&self.path).unwrap_or_else(|_| self.path.clone());
        let folder = path.parent().unwrap_or(&path);
        folder.canonicalize().unwrap_or_else(|_| folder.to_owned())
    }

    pub(crate) fn full_path(&self) -> PathBuf {
        self.folder().join(self.path.file_name().unwrap_or_default())
    }

    /// Returns the number of the line that holds the byte at `offset`, counting from 1.
    pub(crate) fn line_of(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset)
    }

    /// Formats each problem with its line of the file, in which the place is underlined.
    pub(crate) fn render(&self, problems: &[Problem]) -> String {
        let path = self.path.display().to_string();
        let mut rendered = problems.iter().map(|problem| {
            // The renderer is given only the problem's own line, so that its cost does not grow with the file.
            let line = self.line_of(problem.span.start);
            let start = self.line_starts[line - 1];
            let text = self.text[start..].lines().next().unwrap_or_default();
            let within = |offset: usize| (offset - start).min(text.len());
            let mark = AnnotationKind::Primary.span(within(problem.span.start)..within(problem.span.end));
            let snippet = Snippet::source(text).line_start(line).path(&path).annotation(mark);
            Renderer::plain().render(&[Level::ERROR.primary_title(&problem.message).element(snippet)])
        });
        rendered.join("\n\n")
    }
}

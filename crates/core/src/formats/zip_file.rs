//! Opens the zip files that hold models and inputs, within limits, and checks their entries for damage.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use zip::ZipArchive;
use zip::read::{ArchiveOffset, Config, ZipFile};

use crate::util::display;

const MAX_ENTRIES: u64 = 200_000;
const MAX_UNPACKED_BYTES: u128 = 256 << 30;
/// A zip64 end record, its locator and the plain end record, without a comment.
const TRAILER_BYTES: usize = 56 + 20 + 22;

pub type Zip = ZipArchive<BufReader<File>>;

pub fn open_zip(path: &Path) -> Result<Zip> {
    let file = File::open(path)?;
    declared_entries(&file).map_or(Ok(()), check_entries)?;
    // PyTorch writes zip64 records even where none are needed, which can mislead a search for the start.
    let from_the_first_byte = Config { archive_offset: ArchiveOffset::Known(0) };
    let mut archive = ZipArchive::with_config(from_the_first_byte, BufReader::new(file))
        .context("the archive is truncated or damaged; export or download it again")?;
    check_entries(archive.len() as u64)?;
    let sizes = (0..archive.len()).map(|index| Ok(u128::from(archive.by_index_raw(index)?.size())));
    let unpacked = sizes.sum::<Result<u128>>()?;
    ensure!(
        unpacked <= MAX_UNPACKED_BYTES,
        "it unpacks to more than the limit of {}",
        display::bytes(MAX_UNPACKED_BYTES as f64)
    );
    Ok(archive)
}

/// Reads what is left of an entry. The zip crate compares the checksum only on a read at the entry's end, and a reader
/// that knows how many bytes it wants never makes that read.
pub fn verify_checksum(entry: &mut ZipFile<impl Read>) -> Result<()> {
    let name = display::printable(&entry.name()?);
    io::copy(entry, &mut io::sink())
        .map(drop)
        .with_context(|| format!("its entry {name} is damaged; save or download the file again"))
}

/// Reads the whole archive, for one whose real reader ignores checksums.
pub fn verify_every_checksum(path: &Path) -> Result<()> {
    let mut archive = open_zip(path)?;
    (0..archive.len()).try_for_each(|index| verify_checksum(&mut archive.by_index(index)?))
}

/// The zip crate tells the count only once it holds every entry.
fn declared_entries(file: &File) -> Option<u64> {
    let mut trailer = [0; TRAILER_BYTES];
    file.read_exact_at(&mut trailer, file.metadata().ok()?.len().checked_sub(TRAILER_BYTES as u64)?).ok()?;
    Some(u64::from_le_bytes(*trailer.strip_prefix(b"PK\x06\x06")?[28..].first_chunk()?))
}

fn check_entries(entries: u64) -> Result<()> {
    ensure!(entries <= MAX_ENTRIES, "it has more than the limit of {} entries", display::exact(MAX_ENTRIES));
    Ok(())
}

pub fn entry_names(archive: &Zip) -> Vec<String> {
    archive.file_names().filter_map(|name| Some(name.ok()?.into_owned())).collect()
}

//! Opens the zip files that hold models and inputs: PyTorch's archives, and NumPy's `.npz`. A damaged file can claim
//! any number or size of entries, so both are limited before anything is unpacked. The functions here also verify the
//! entries' checksums, which most readers skip.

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
/// The length of the records that end a zip64 file with no comment: its end record, its locator and the plain end
/// record.
const TRAILER_BYTES: usize = 56 + 20 + 22;

/// An open zip file.
pub type Zip = ZipArchive<BufReader<File>>;

/// Opens a zip file, and fails if it is damaged or exceeds the limits on its entries.
pub fn open_zip(path: &Path) -> Result<Zip> {
    let file = File::open(path)?;
    declared_entry_count(&file).map_or(Ok(()), check_entry_count)?;
    // PyTorch writes zip64 records even where none are needed, which can mislead a search for the start.
    let from_the_first_byte = Config { archive_offset: ArchiveOffset::Known(0) };
    let mut archive = ZipArchive::with_config(from_the_first_byte, BufReader::new(file))
        .context("the archive is truncated or damaged; export or download it again")?;
    check_entry_count(archive.len() as u64)?;
    let sizes = (0..archive.len()).map(|index| Ok(u128::from(archive.by_index_raw(index)?.size())));
    let unpacked = sizes.sum::<Result<u128>>()?;
    ensure!(
        unpacked <= MAX_UNPACKED_BYTES,
        "it unpacks to more than the limit of {}",
        display::bytes(MAX_UNPACKED_BYTES as f64)
    );
    Ok(archive)
}

/// Reads the rest of an entry, and fails if its checksum is wrong. The zip crate compares the checksum only on a read
/// at the entry's end, and a reader that knows how many bytes it wants never makes that read.
pub fn verify_checksum(entry: &mut ZipFile<impl Read>) -> Result<()> {
    let name = display::printable(&entry.name()?);
    io::copy(entry, &mut io::sink())
        .map(drop)
        .with_context(|| format!("its entry {name} is damaged; save or download the file again"))
}

/// Verifies every entry. This is for files that libtorch reads by itself, since it ignores checksums.
pub fn verify_every_checksum(path: &Path) -> Result<()> {
    let mut archive = open_zip(path)?;
    (0..archive.len()).try_for_each(|index| verify_checksum(&mut archive.by_index(index)?))
}

/// Reads the number of entries from the zip64 end record, if there is one. The zip crate gives that number only after
/// it has loaded every entry into memory.
fn declared_entry_count(file: &File) -> Option<u64> {
    let mut trailer = [0; TRAILER_BYTES];
    file.read_exact_at(&mut trailer, file.metadata().ok()?.len().checked_sub(TRAILER_BYTES as u64)?).ok()?;
    Some(u64::from_le_bytes(*trailer.strip_prefix(b"PK\x06\x06")?[28..].first_chunk()?))
}

fn check_entry_count(entries: u64) -> Result<()> {
    ensure!(entries <= MAX_ENTRIES, "it has more than the limit of {} entries", display::exact(MAX_ENTRIES));
    Ok(())
}

/// Returns the path of each entry, leaving out any that cannot be decoded.
pub fn entry_names(archive: &Zip) -> Vec<String> {
    archive.file_names().filter_map(|name| Some(name.ok()?.into_owned())).collect()
}

//! Parses NumPy's `.npy` format, which is also that of each entry of a `.npz` archive.
//!
//! A file has a header, which is a Python dictionary with the array's type, shape and order, and then the elements.
//! The header may promise any size, so each size is checked against what the file holds before memory is allocated.

use std::io::{Read, Take};

use anyhow::{Context, Result, bail, ensure};
use regex_lite::Regex;

use crate::model::{Array, Buffer, DType, MAX_INPUT_BYTES, bytes_of_elements, unsupported_dtype};
use crate::util::display::exact;

const DAMAGED: &str = "its header is damaged";

/// The elements are read this many bytes at a time.
const BLOCK_BYTES: usize = 64 << 10;

/// What a file's header says of its array.
struct Header {
    /// The code of the type, such as `f4`. A big-endian type keeps its `>`, so that it matches no supported code.
    dtype_code: String,
    shape: Vec<i64>,
    is_column_major: bool,
}

/// Reads the array in `file`, which holds at most `length` bytes. The result is in row-major order.
pub fn read<Bytes: Buffer>(file: impl Read, length: u64) -> Result<Array<Bytes>> {
    let mut file = file.take(length);
    let Header { dtype_code, shape, is_column_major } = read_header(&mut file)?;
    let dtype = DType::with_npy_code(&dtype_code).with_context(|| unsupported_dtype(&dtype_code))?;

    let promised = shape.iter().fold(dtype.size() as u64, |bytes, size| bytes.saturating_mul(*size as u64));
    check_data_length(promised, file.limit())?;
    let bytes = if is_column_major {
        let stored: Vec<u8> = read_data(file, promised as usize)?;
        Bytes::copy_of(&to_row_major(&stored, &shape, dtype))?
    } else {
        read_data(file, promised as usize)?
    };
    Ok(Array { dtype, shape, bytes })
}

/// Reads exactly `length` bytes. Memory is touched only as they arrive, since a compressed entry can still be shorter.
fn read_data<Bytes: Buffer>(mut file: impl Read, length: usize) -> Result<Bytes> {
    let mut bytes = Bytes::allocate(length)?;
    let mut block = vec![0; BLOCK_BYTES];
    for done in (0..length).step_by(BLOCK_BYTES) {
        let block = &mut block[..BLOCK_BYTES.min(length - done)];
        file.read_exact(block).context("its data is cut short or damaged")?;
        bytes.push_bytes(block);
    }
    Ok(bytes)
}

/// Reads the header, and leaves `file` at the first element.
fn read_header(file: &mut Take<impl Read>) -> Result<Header> {
    let text = read_header_text(file)?;
    let field = |name: &str, value_pattern: &str| {
        let found = Regex::new(&format!(r#"['"]{name}['"]\s*:\s*{value_pattern}"#)).ok()?.captures(&text)?;
        Some(found.get(1)?.as_str())
    };
    ensure!(field("descr", r"(\[)").is_none(), "it holds records, not numbers");

    let sizes = field("shape", r"[(\[]([\d\s,]*)[)\]]").context(DAMAGED)?.split(',').map(str::trim);
    let shape = sizes.filter(|size| !size.is_empty()).map(str::parse).collect::<Result<Vec<i64>, _>>();
    let shape = shape.context(DAMAGED)?;
    ensure!(
        shape.iter().try_fold(1_u64, |elements, size| elements.checked_mul(*size.max(&1) as u64)).is_some(),
        "its header promises more than 2^64 elements, and it holds {} bytes",
        exact(file.limit())
    );
    Ok(Header {
        dtype_code: field("descr", r#"['"][<|]?([^'"]+)"#).context(DAMAGED)?.to_owned(),
        shape,
        is_column_major: field("fortran_order", "(True|False)").context(DAMAGED)? == "True",
    })
}

/// Returns everything before the elements, as text.
fn read_header_text(file: &mut Take<impl Read>) -> Result<String> {
    /// The magic string, two bytes of version and the length of the dictionary take at most this many bytes.
    const PREAMBLE: u64 = 12;
    let held = file.limit();
    let mut header = Vec::new();
    file.take(PREAMBLE).read_to_end(&mut header)?;
    // Version 1 gives the length of the dictionary in two bytes, and later versions give it in four.
    let length = match header.strip_prefix(b"\x93NUMPY") {
        Some(&[1, _, a, b, ..]) => PREAMBLE - 2 + u64::from(u16::from_le_bytes([a, b])),
        Some(&[_, _, a, b, c, d]) => PREAMBLE + u64::from(u32::from_le_bytes([a, b, c, d])),
        _ => bail!("it is not a NumPy array"),
    };
    ensure!(
        length <= held,
        "it is truncated: it promises {} bytes of header, and it holds {}",
        exact(length),
        exact(held)
    );
    file.take(length.saturating_sub(PREAMBLE)).read_to_end(&mut header)?;
    Ok(String::from_utf8_lossy(&header).into_owned())
}

/// Fails unless the bytes that the header promises are there and may be allocated.
fn check_data_length(promised: u64, held: u64) -> Result<()> {
    let is_allowed = promised <= MAX_INPUT_BYTES;
    ensure!(
        promised <= held,
        "it is truncated: its header promises {} bytes of data{}, and it holds {}",
        exact(promised),
        if is_allowed { "" } else { ", which is larger than the limit for inputs" },
        exact(held)
    );
    ensure!(is_allowed, "it is larger than the limit for inputs");
    Ok(())
}

/// Reorders elements that were saved with the first axis changing fastest, as Fortran has them.
fn to_row_major(bytes: &[u8], shape: &[i64], dtype: DType) -> Vec<u8> {
    match dtype.size() {
        1 => reverse_axes::<1>(bytes, shape),
        2 => reverse_axes::<2>(bytes, shape),
        4 => reverse_axes::<4>(bytes, shape),
        8 => reverse_axes::<8>(bytes, shape),
        _ => reverse_axes::<16>(bytes, shape),
    }
}

/// Does the work of `to_row_major` for elements of `SIZE` bytes.
fn reverse_axes<const SIZE: usize>(bytes: &[u8], shape: &[i64]) -> Vec<u8> {
    let (stored, _) = bytes.as_chunks::<SIZE>();
    let mut row_major_index = 0;
    bytes_of_elements(stored.len(), || {
        // The coordinates come off the row-major index last axis first, which is the outermost axis in the file.
        let mut remaining = row_major_index;
        let mut stored_index = 0;
        let mut axis = shape.len();
        while axis > 0 {
            axis -= 1;
            let size = shape[axis] as usize;
            stored_index = stored_index * size + remaining % size;
            remaining /= size;
        }
        row_major_index += 1;
        stored[stored_index]
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file_with(dictionary: &str, data: &[u8]) -> Vec<u8> {
        [b"\x93NUMPY\x01\x00", &(dictionary.len() as u16).to_le_bytes()[..], dictionary.as_bytes(), data].concat()
    }

    #[test]
    fn a_header_gives_the_type_the_shape_and_the_order() {
        let describe = |dictionary: &str| {
            let file = file_with(dictionary, &[]);
            match read_header(&mut file.as_slice().take(file.len() as u64)) {
                Ok(header) => format!("{} {:?} {}", header.dtype_code, header.shape, header.is_column_major),
                Err(error) => error.to_string(),
            }
        };
        for (dictionary, expected) in [
            ("{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }  \n", "f4 [2, 3] false"),
            ("{'descr': '|b1', 'fortran_order': True, 'shape': (0,), }", "b1 [0] true"),
            (r#"{"shape":(),"fortran_order":False,"descr":">i8"}"#, ">i8 [] false"),
            ("{'descr': [('shape', '<f4')], 'fortran_order': False, 'shape': (1,)}", "it holds records, not numbers"),
            ("{'descr': '<f4', 'fortran_order': False, 'shape': (-1,)}", "its header is damaged"),
            ("{'descr': '<f4', 'fortran_order': False, 'shape': (2 3)}", "its header is damaged"),
            ("{'descr': '<f4', 'shape': (2,)}", "its header is damaged"),
        ] {
            assert_eq!(describe(dictionary), expected);
        }
    }

    #[test]
    fn data_of_several_blocks_is_read_whole_or_is_an_error() {
        let data: Vec<u8> = (0..2 * BLOCK_BYTES + 5).map(|index| (index % 251) as u8).collect();
        assert!(read_data::<Vec<u8>>(data.as_slice(), data.len()).unwrap() == data);
        let error = read_data::<Vec<u8>>(data.as_slice(), data.len() + 1).unwrap_err();
        assert_eq!(error.to_string(), "its data is cut short or damaged");
    }

    #[test]
    fn a_column_major_array_is_read_into_row_major_order() {
        let data: Vec<u8> = (0..12_u16).flat_map(u16::to_le_bytes).collect();
        let file = file_with("{'descr': '<u2', 'fortran_order': True, 'shape': (2, 3, 2)}", &data);
        let expected = [0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11].map(f64::from);
        assert_eq!(
            read::<Vec<u8>>(file.as_slice(), file.len() as u64).unwrap(),
            Array::from_numbers(DType::Uint16, &[2, 3, 2], &expected).unwrap()
        );
    }
}

//! Writes the bytes of small input files, in the formats of NumPy and safetensors.

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

/// A `.npy` file of float32 in C order. `shape` is the inside of a Python tuple, and `data` need not agree with it.
pub fn npy(shape: &str, data: &[u8]) -> Vec<u8> {
    npy_with_header(&format!("'descr': '<f4', 'fortran_order': False, 'shape': ({shape})"), data)
}

/// A `.npy` file whose header is a Python dict with these entries.
pub fn npy_with_header(entries: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{{entries}}}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

/// A `.npz` file whose only entry, `x.npy`, is not compressed.
pub fn npz(npy: &[u8]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file("x.npy", SimpleFileOptions::default().compression_method(CompressionMethod::Stored)).unwrap();
    archive.write_all(npy).unwrap();
    archive.finish().unwrap().into_inner()
}

/// A safetensors file with one float32 matrix of zeros, which is named `x`.
pub fn safetensors_of_zeros(rows: usize, columns: usize) -> Vec<u8> {
    let zeros = vec![0; 4 * rows * columns];
    let matrix = safetensors::tensor::TensorView::new(safetensors::Dtype::F32, vec![rows, columns], &zeros).unwrap();
    safetensors::serialize([("x", matrix)], None).unwrap()
}

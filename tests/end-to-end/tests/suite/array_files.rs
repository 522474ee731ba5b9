//! NumPy files that promise more than they hold.

use std::io::{Cursor, Write};

use crate::support::*;

const MODELS: &[&str] = &[
    #[cfg(feature = "libtorch")]
    "stack.pt2",
    #[cfg(feature = "onnx")]
    "onnx/identity.onnx",
];

/// With 24 bytes of data, whatever its shape.
fn npy(shape: &str) -> Vec<u8> {
    let header = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({shape})}}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), &[0; 24]].concat()
}

fn npz(array: &[u8]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    archive.start_file("x.npy", stored).unwrap();
    archive.write_all(array).unwrap();
    archive.finish().unwrap().into_inner()
}

/// Its directory says that the entry unpacks to nearly 4 GiB.
fn overstated(mut archive: Vec<u8>) -> Vec<u8> {
    let record = archive.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap();
    archive[record + 24..][..4].copy_from_slice(&(u32::MAX - 1).to_le_bytes());
    archive
}

#[test]
fn a_header_that_promises_more_than_is_there_is_refused_with_both_sizes() {
    let (gigabyte, both_sizes) = (npy("250, 1000000"), "promises 1,000,000,000 bytes of data, and it holds 24");
    let files = [
        ("one_short.npy", npy("7,"), "promises 28 bytes of data, and it holds 24"),
        ("gigabyte.npy", gigabyte.clone(), both_sizes),
        ("entry.npz", npz(&gigabyte), both_sizes),
        ("overstated.npz", overstated(npz(&gigabyte)), both_sizes),
        ("overflows.npy", npy("4294967296, 4294967296"), "more than 2^64 elements, and it holds 24 bytes"),
        (
            "header.npy",
            b"\x93NUMPY\x02\x00\0\0\0\x80{".to_vec(),
            "promises 2,147,483,660 bytes of header, and it holds 13",
        ),
    ];
    for model in MODELS {
        let table = |(file, ..): &(&str, _, _)| {
            profile(&format!("'{file}'"), model, &format!("inputs = [{{ file = '{file}' }}]"))
        };
        let project = Project::new(&files.iter().map(table).collect::<String>());
        files.iter().for_each(|(file, contents, _)| project.write(file, contents));
        let run = project.run(&[]);
        files.iter().for_each(|(file, _, cause)| run.assert_error(&format!("{file}::runs"), cause));
    }
}

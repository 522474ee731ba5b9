//! A NumPy file whose header promises more than the file holds is refused before anything of that size is allocated.

use crate::support::array_files::{npy, npz};
use crate::support::*;

const MODELS: &[&str] = &[
    #[cfg(feature = "libtorch")]
    "stack.pt2",
    #[cfg(feature = "onnx")]
    "onnx/identity.onnx",
];

/// The file has 24 bytes of data, whatever its shape.
fn short_npy(shape: &str) -> Vec<u8> {
    npy(shape, &[0; 24])
}

/// Makes the archive's directory say that its entry unpacks to nearly 4 GiB.
fn overstated(mut archive: Vec<u8>) -> Vec<u8> {
    let record = archive.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap();
    archive[record + 24..][..4].copy_from_slice(&(u32::MAX - 1).to_le_bytes());
    archive
}

#[test]
fn a_header_that_promises_more_than_is_there_is_refused_with_both_sizes() {
    let (gigabyte, both_sizes) = (short_npy("250, 1000000"), "promises 1,000,000,000 bytes of data, and it holds 24");
    let files = [
        ("one_short.npy", short_npy("7,"), "promises 28 bytes of data, and it holds 24"),
        ("gigabyte.npy", gigabyte.clone(), both_sizes),
        ("entry.npz", npz(&gigabyte), both_sizes),
        ("overstated.npz", overstated(npz(&gigabyte)), both_sizes),
        ("overflows.npy", short_npy("4294967296, 4294967296"), "more than 2^64 elements, and it holds 24 bytes"),
        (
            "header.npy",
            b"\x93NUMPY\x02\x00\0\0\0\x80{".to_vec(),
            "promises 2,147,483,660 bytes of header, and it holds 13",
        ),
    ];
    for model in MODELS {
        let table = |(file, ..): &(&str, _, _)| {
            profile(&format!("'{file}'"), model, &format!("inputs = [{{ file = '{file}' }}]\ntotal.params = '1P'"))
        };
        let project = Project::new(&files.iter().map(table).collect::<String>());
        for (file, contents, _) in &files {
            project.write(file, contents);
        }
        let run = project.run(&[]);
        for (file, _, cause) in &files {
            run.assert_error(&format!("{file}::total::params"), cause);
        }
    }
}

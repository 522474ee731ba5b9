//! Models and `.npz` inputs are zip files. One in which a single bit of an entry's data has changed is refused,
//! although only its checksum can tell.

use std::io::Cursor;
use std::path::Path;

use crate::support::array_files::{npy, npz};
use crate::support::*;

/// Flips a bit in the last byte of the first entry whose name holds `part`, and gives the error that must follow.
fn damage(file: &Path, part: &str) -> String {
    let mut bytes = std::fs::read(file).unwrap();
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes.clone())).unwrap();
    let name = archive.file_names().flatten().find(|name| name.contains(part)).unwrap().into_owned();
    let entry = archive.by_name(&name).unwrap();
    bytes[(entry.data_start().unwrap() + entry.compressed_size() - 1) as usize] ^= 1;
    std::fs::write(file, bytes).unwrap();
    format!("its entry {name} is damaged; save or download the file again")
}

fn npz_of_zeros(rows: usize, columns: usize) -> Vec<u8> {
    npz(&npy(&format!("{rows}, {columns}"), &vec![0; 4 * rows * columns]))
}

#[test]
fn a_damaged_input_is_refused_by_every_back_end() {
    let models = [
        #[cfg(feature = "libtorch")]
        ("stack.pt2", npz_of_zeros(128, 128)),
        #[cfg(feature = "onnx")]
        ("onnx/identity.onnx", npz_of_zeros(2, 3)),
    ];
    for (model, input) in models {
        let table =
            |name: &str| profile(name, model, &format!("inputs = [{{ file = '{name}.npz' }}]\ntotal.params = '1G'"));
        let project = Project::new(&(table("sound") + &table("damaged")));
        project.write("sound.npz", &input);
        project.write("damaged.npz", &input);
        let cause = damage(&project.path("damaged.npz"), "x.npy");
        let run = project.run(&[]);
        assert_eq!(run.failures(), ["damaged::total::params"]);
        run.assert_error("damaged::total::params", &cause);
    }
}

#[cfg(feature = "libtorch")]
#[test]
fn damaged_weights_are_refused_in_a_model_and_in_its_baseline() {
    for (model, weights) in [("stack.pt2", "/weights/weight_0"), ("stack.scripted.pt", "/data/0")] {
        let compared = "input_shape = [128, 128]\nbaseline = 'damaged'\ntotal.slowdown = '900%'";
        let alone = "[profile.alone]\nmodel = 'damaged'\ninput_shape = [128, 128]\n";
        let project = Project::new(&(profile("compared", model, compared) + alone));
        project.copy_fixture(model, "damaged");
        let cause = damage(&project.path("damaged"), weights);
        let run = project.run(&[]);
        run.assert_error("alone::runs", &cause);
        run.assert_error("compared::total::slowdown", &cause);
    }
}

#[cfg(feature = "libtorch")]
#[test]
#[ignore = "needs scripts/zoo"]
fn zoo_package_with_a_damaged_library_is_refused() {
    let project = Project::new("[profile.m]\nmodel = 'm.pt2'\n");
    project.write("m.pt2", std::fs::read(root().join("zoo/compiled/mixer.profiled.pt2")).unwrap());
    let cause = damage(&project.path("m.pt2"), ".so");
    project.run(&[]).assert_error("m::runs", &cause);
}

//! The profiles and the Python in the README and the manual work as they are written. tests/adoption runs the README's
//! commands.

use crate::support::manual::{code_blocks, pages};
use crate::support::*;

/// Every block of TOML in the manual is a whole profile file.
fn profile_files(page: impl AsRef<std::path::Path>) -> Vec<String> {
    code_blocks(page, "toml")
}

#[test]
#[cfg(feature = "libtorch")]
fn the_readmes_profile_passes() {
    let project = Project::new(&profile_files("README.md")[0]);
    project.symlink(root().join("models").to_str().unwrap(), "models");
    assert!(project.run(&[]).assert_green().case_names().len() > 3);
}

#[test]
fn every_profile_in_the_manual_is_valid() {
    let mut checked = 0;
    let mut mistakes = Vec::new();
    for page in pages() {
        for profiles in profile_files(&page) {
            let listing = Project::without_libtorch(&profiles).run(&["--list"]);
            if !listing.green || listing.stdout.is_empty() {
                mistakes.push(format!("in {}:\n{}", page.display(), listing.stderr));
            }
            checked += 1;
        }
    }
    assert!(mistakes.is_empty(), "{}", mistakes.join("\n"));
    assert!(checked >= 10, "only {checked} profile files were found");
}

#[test]
#[cfg(all(feature = "libtorch", feature = "onnx"))]
#[ignore = "needs the packages of scripts/zoo"]
fn zoo_python_in_the_manual_saves_models_that_its_profiles_run() {
    for (page, profiles) in [("docs/guides/export-a-model.md", 3), ("docs/guides/onnx.md", 2)] {
        let project = Project::new(&profile_files(page)[0]);
        project.write("save.py", code_blocks(page, "python").concat());
        let mut python = std::process::Command::new(root().join("scripts/python"));
        python.arg("save.py").current_dir(project.path("")).env("ORT_DISABLE_TELEMETRY", "1");
        project.run_command(python.env_remove("LD_LIBRARY_PATH")).assert_green();
        assert_eq!(project.run(&[]).assert_green().report.profiles.len(), profiles);
    }
}

#[test]
#[cfg(feature = "libtorch")]
#[ignore = "needs scripts/zoo"]
fn zoo_profile_of_the_manuals_language_model_has_both_phases() {
    const EXPORT: &str = "python3 export.py HuggingFaceTB/SmolLM2-135M-Instruct";
    let profiles = pages().into_iter().flat_map(profile_files).find(|profiles| profiles.contains(EXPORT));
    let project = Project::new(&profiles.expect("the manual exports a language model"));
    // scripts/zoo has already run that command, on a tiny model.
    project.replace("profiles.toml", EXPORT, &format!("cp '{}'", root().join("zoo/llm/tiny.pt2").display()));
    project.write("export.py", "");
    assert_eq!(project.run(&[]).assert_green().case_names().len(), 3);
}

//! The examples in the README and the manual. scripts/check-adoption runs the README's commands.

use crate::support::*;

pub fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(root().join(page)).unwrap();
    let found: Vec<String> = text
        .split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.to_owned()))
        .collect();
    assert!(!found.is_empty(), "{page} has no {language}");
    found
}

#[test]
fn the_readmes_profile_passes() {
    let project = Project::new(&blocks("README.md", "toml")[0]);
    project.copy("../../../models/residual_block.traced.pt", "models/residual_block.traced.pt");
    assert!(project.run(&[]).assert_green().names().len() > 3);
}

#[test]
fn every_profile_in_the_manual_is_valid() {
    for page in [
        "docs/profiles.md",
        "docs/building.md",
        "docs/compiled.md",
        "docs/gpu.md",
        "docs/inputs.md",
        "docs/models.md",
        "docs/onnx.md",
        "docs/pull-requests.md",
        "docs/routines.md",
        "docs/serving.md",
    ] {
        for block in blocks(page, "toml") {
            assert!(!Project::new(&block).run(&["--list"]).assert_green().stdout.is_empty());
        }
    }
}

#[test]
#[ignore = "needs the packages of scripts/zoo"]
fn zoo_python_in_the_manual_saves_models_that_its_profiles_run() {
    for (page, profiles) in [("docs/models.md", 3), ("docs/onnx.md", 2)] {
        let project = Project::new(&blocks(page, "toml")[0]);
        project.write("save.py", blocks(page, "python").concat());
        let mut python = std::process::Command::new(root().join("scripts/python"));
        python.arg("save.py").current_dir(project.path("")).env("ORT_DISABLE_TELEMETRY", "1");
        project.finish(python.env_remove("LD_LIBRARY_PATH")).assert_green();
        assert_eq!(project.run(&[]).assert_green().report.profiles.len(), profiles);
    }
}

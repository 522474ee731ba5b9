//! Git has no base version of weights that it ignores. The base is given the work tree's only if the change cannot have
//! chosen them, since it would otherwise be compared with itself.

use crate::support::array_files::safetensors_of_zeros;
use crate::support::stand_in_models::*;
use crate::support::*;

const ADVICE: &str = "Move what makes or downloads it into the `command` of a `build`";

fn repository(export: &str) -> Project {
    Project::without_libtorch(&format!("{PROFILE}build.command = 'sh export.sh'")).with_empty_python().on_a_branch(
        |project| {
            project.write(".git/info/exclude", "/weights\n");
            project.write("export.sh", export);
            project.write("version", "v1");
            project.write("download.py", "from release import NAME\nfetch(NAME, 'weights/current')");
            for name in ["release.py", "train.py", "README.md"] {
                project.write(name, "");
            }
            for folder in ["hub", "weights"] {
                project.write(&format!("{folder}/v1"), light_model());
                project.write(&format!("{folder}/v2"), heavy_model());
            }
            project.write("weights/current", light_model());
        },
    )
}

#[test]
fn weights_that_the_change_may_have_chosen_are_an_error() {
    for export in ["cp weights/current made/m.onnx", "cat version; cp weights/c* made/m.onnx"] {
        let project = repository(export);
        project.write("weights/current", heavy_model());
        for changed in ["version", "download.py", "release.py"] {
            project.git("checkout -q .");
            project.write(changed, project.read(changed) + "2");
            let run = project.run(&[]);
            run.assert_error(
                OUTPUT_CASE,
                &format!("git ignores weights/current, so the base's own is not known, and the change to {changed}"),
            );
            run.assert_error(OUTPUT_CASE, ADVICE);
        }
    }
}

#[test]
fn other_changes_share_the_weights() {
    let project = repository("python3 export.py");
    project.write("export.py", "import shutil; shutil.copy('weights/current', 'made/m.onnx')");
    project.commit();
    project.git("branch -f main");
    for name in ["train.py", "README.md"] {
        project.write(name, "# New.");
    }
    let unrelated = project.run(&[]).assert_green();
    assert_eq!((build_count(&unrelated), unrelated.is_unchanged("m")), (1, true));

    std::fs::remove_dir_all(project.path("cache")).unwrap();
    project.write("export.py", "import shutil; open('weights/current'); shutil.copy('hub/v2', 'made/m.onnx')");
    project.run(&[]).assert_over_budget(OUTPUT_CASE);
}

#[test]
fn the_base_gets_the_weights_that_its_own_version_file_names() {
    let project = repository("cp weights/$(cat version) made/m.onnx");
    project.write("version", "v2");
    project.run(&[]).assert_over_budget(OUTPUT_CASE);
    std::fs::remove_file(project.path("weights/v1")).unwrap();
    project.run(&[]).assert_error(OUTPUT_CASE, ADVICE);
}

#[test]
fn a_command_that_downloads_what_is_missing_downloads_the_bases_own() {
    let download = "[ -e weights/current ] || { mkdir -p weights; cp hub/$(cat version) weights/current; }";
    let project = repository(&format!("{download}; cp weights/current made/m.onnx"));
    project.write("version", "v2");
    project.write("weights/current", heavy_model());
    project.run(&[]).assert_over_budget(OUTPUT_CASE);
}

#[test]
fn an_ignored_input_file_that_the_change_may_have_chosen_is_an_error() {
    let table = PROFILE.replace("made/", "") + "inputs = [{ file = 'made/x.safetensors' }]";
    let project = Project::without_libtorch(&table)
        .with_empty_python()
        .on_a_branch(|project| project.write("m.onnx", light_model()));
    project.write("made/x.safetensors", safetensors_of_zeros(2048, 16));
    project.write("samples.dvc", "md5: 2");
    project.commit();
    project.run(&[]).assert_error(OUTPUT_CASE, "the change to samples.dvc may have chosen another");
}

#[test]
fn a_download_script_is_found_through_the_settings_that_it_shares_with_the_export() {
    let project = repository("python3 export.py");
    project.write("config.py", "WEIGHTS = 'weights/current'\nREVISION = 1\n");
    project.write("export.py", "import config, shutil; shutil.copy(config.WEIGHTS, 'made/m.onnx')");
    project.write("download.py", "import config\nhub.download(config.REVISION, config.WEIGHTS)\n");
    project.write(".github/workflows/ci.yml", "run: hf download --revision 1 --local-dir weights\n");
    project.write(".git/info/exclude", "/weights\n__pycache__\n");
    project.commit();
    project.git("branch -f main");
    for changed in ["download.py", "config.py", ".github/workflows/ci.yml"] {
        project.git("checkout -q .");
        project.write(changed, project.read(changed) + "# Another.");
        project.run(&[]).assert_error(OUTPUT_CASE, &format!("the change to {changed} may have chosen"));
    }
}

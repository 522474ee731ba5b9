//! Weights that git ignores. The base gets the work tree's only if the change cannot have chosen them.

use latency_budget::report::Verdict;

use crate::builds::{CASE, HEAVY, TABLE, builds};
use crate::support::*;

const ADVICE: &str = "Move its download into the `command` of a `build`";

fn repository(export: &str) -> Project {
    Project::on_a_branch(&format!("{TABLE}build.command = 'sh export.sh'"), |project| {
        project.write(".git/info/exclude", "/weights\n");
        project.write("export.sh", export);
        project.write("version", "v1");
        project.write("download.py", "from release import NAME\nfetch(NAME, 'weights/current')");
        ["release.py", "train.py", "README.md"].iter().for_each(|name| project.write(name, ""));
        for (model, version) in [("stack.scripted.pt", "v1"), (HEAVY, "v2")] {
            ["hub", "weights"].iter().for_each(|folder| project.copy(model, &format!("{folder}/{version}")));
        }
        project.copy("stack.scripted.pt", "weights/current");
    })
}

#[test]
fn weights_that_the_change_may_have_chosen_are_an_error() {
    for export in ["cp weights/current made/m.pt", "cat version; cp weights/c* made/m.pt"] {
        let project = repository(export);
        project.copy(HEAVY, "weights/current");
        for changed in ["version", "download.py", "release.py"] {
            project.git("checkout -q .");
            project.write(changed, project.read(changed) + "2");
            let run = project.run(&[]);
            run.assert_error(
                CASE,
                &format!("git ignores weights/current, so the base's own is not known, and the change to {changed}"),
            );
            run.assert_error(CASE, ADVICE);
        }
    }
}

#[test]
fn other_changes_share_the_weights() {
    let project = repository("python3 export.py");
    project.write("export.py", "import shutil; shutil.copy('weights/current', 'made/m.pt')");
    project.commit();
    project.git("branch -f main");
    ["train.py", "README.md"].iter().for_each(|name| project.write(name, "# New."));
    let unrelated = project.run(&[]).assert_green();
    assert_eq!((builds(&unrelated), unrelated.profile("m").same_as.is_some()), (1, true));

    std::fs::remove_dir_all(project.path("cache")).unwrap();
    project.write("export.py", "import shutil; open('weights/current'); shutil.copy('hub/v2', 'made/m.pt')");
    assert_eq!(project.run(&[]).case(CASE).verdict, Verdict::Fail);
}

#[test]
fn the_base_gets_the_weights_that_its_own_version_file_names() {
    let project = repository("cp weights/$(cat version) made/m.pt");
    project.write("version", "v2");
    assert_eq!(project.run(&[]).case(CASE).verdict, Verdict::Fail);
    std::fs::remove_file(project.path("weights/v1")).unwrap();
    project.run(&[]).assert_error(CASE, ADVICE);
}

#[test]
fn a_command_that_downloads_what_is_missing_downloads_the_bases_own() {
    let download = "[ -e weights/current ] || { mkdir -p weights; cp hub/$(cat version) weights/current; }";
    let project = repository(&format!("{download}; cp weights/current made/m.pt"));
    project.write("version", "v2");
    project.copy(HEAVY, "weights/current");
    assert_eq!(project.run(&[]).case(CASE).verdict, Verdict::Fail);
}

#[test]
fn an_ignored_input_file_that_the_change_may_have_chosen_is_an_error() {
    let table =
        TABLE.replace("made/", "").replace("input_shape = [128, 128]", "inputs = [{ file = 'made/x.safetensors' }]");
    let project = Project::on_a_branch(&table, |project| project.copy("stack.scripted.pt", "m.pt"));
    project.write("made/x.safetensors", crate::base_revision::zeros(2));
    project.write("samples.dvc", "md5: 2");
    project.commit();
    project.run(&[]).assert_error(CASE, "the change to samples.dvc may have chosen another");
}

#[test]
fn a_download_script_is_found_through_the_settings_that_it_shares_with_the_export() {
    let project = repository("python3 export.py");
    project.write("config.py", "WEIGHTS = 'weights/current'\nREVISION = 1\n");
    project.write("export.py", "import config, shutil; shutil.copy(config.WEIGHTS, 'made/m.pt')");
    project.write("download.py", "import config\nhub.download(config.REVISION, config.WEIGHTS)\n");
    project.write(".github/workflows/ci.yml", "run: hf download --revision 1 --local-dir weights\n");
    project.write(".git/info/exclude", "/weights\n__pycache__\n");
    project.commit();
    project.git("branch -f main");
    for changed in ["download.py", "config.py", ".github/workflows/ci.yml"] {
        project.git("checkout -q .");
        project.write(changed, project.read(changed) + "# Another.");
        project.run(&[]).assert_error(CASE, &format!("the change to {changed} may have chosen"));
    }
}

//! The base is exported with its own Python packages, so a pull request that upgrades one is measured. The packages are
//! small wheels that the tests make, and no index is asked.

use std::io::Write;
use std::process::Command;

use latency_budget::report::Verdict;

use crate::support::stand_in_models::*;
use crate::support::*;

const EXPORT: &str = "import shutil, by_hand, exporter\nshutil.copy('models/' + exporter.MODEL, 'made/m.onnx')";

/// A virtual environment outside the repository, and a folder of wheels.
struct PythonEnvironment {
    folder: Project,
}

impl PythonEnvironment {
    /// Release 2.0 of `exporter` makes a far slower model than 1.0.
    fn new() -> Self {
        let python = Self { folder: Project::without_libtorch("") };
        python.shell("python3 -m venv --without-pip venv");
        for (version, model) in [("1.0", "light"), ("2.0", "heavy")] {
            for name in ["exporter", "linter"] {
                python.publish(name, version, &format!("MODEL = '{model}'"));
            }
        }
        python.publish("by_hand", "1.0", "");
        for name in ["exporter", "linter", "by_hand"] {
            python.install(name, "1.0");
        }
        python
    }

    fn shell(&self, line: &str) -> String {
        let output = Command::new("sh").args(["-c", line]).current_dir(self.folder.path("")).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn wheel(&self, name: &str, version: &str) -> String {
        self.folder.path(&format!("wheels/{name}-{version}-py3-none-any.whl")).display().to_string()
    }

    /// Writes a wheel whose one module has this code.
    fn publish(&self, name: &str, version: &str, code: &str) {
        let metadata = format!("{name}-{version}.dist-info");
        let mut files = vec![
            (format!("{name}/__init__.py"), code.to_owned()),
            (format!("{metadata}/METADATA"), format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")),
            (format!("{metadata}/WHEEL"), "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n".to_owned()),
        ];
        let record: String = files.iter().map(|(path, _)| format!("{path},,\n")).collect();
        files.push((format!("{metadata}/RECORD"), format!("{record}{metadata}/RECORD,,\n")));
        std::fs::create_dir_all(self.folder.path("wheels")).unwrap();
        let mut wheel = zip::ZipWriter::new(std::fs::File::create(self.wheel(name, version)).unwrap());
        for (path, text) in files {
            let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
            wheel.start_file(path, stored).unwrap();
            wheel.write_all(text.as_bytes()).unwrap();
        }
        wheel.finish().unwrap();
    }

    fn install(&self, name: &str, version: &str) {
        let wheel = self.wheel(name, version);
        self.shell(&format!("cd venv/lib/*/site-packages && rm -rf {name}* && python3 -m zipfile -e '{wheel}' ."));
    }

    /// The checksum of every file in the environment, but for those that Python writes by itself.
    fn contents(&self) -> String {
        self.shell("find venv -type f ! -name '*.pyc' -exec cksum {} + | sort")
    }

    /// Runs the harness with this environment active, and with uv kept to the folder of wheels.
    fn run(&self, project: &Project) -> FinishedRun {
        self.run_with_flags(project, &[])
    }

    fn run_with_flags(&self, project: &Project, flags: &[&str]) -> FinishedRun {
        let path = format!("{}:{}", self.folder.path("venv/bin").display(), std::env::var("PATH").unwrap());
        let mut command = project.command(flags);
        command.env("PATH", path).env("UV_CACHE_DIR", self.folder.path("uv")).env("UV_OFFLINE", "1");
        self.folder.write("uv.toml", format!("no-index = true\nfind-links = [{:?}]", self.folder.path("wheels")));
        project.run_command(command.env("UV_CONFIG_FILE", self.folder.path("uv.toml")))
    }
}

fn repository(settings: &str, files: &[(&str, &str)]) -> Project {
    Project::without_libtorch(&format!("{PROFILE}build.command = 'python3 export.py'\n{settings}")).on_a_branch(
        |project| {
            project.write("export.py", EXPORT);
            project.write("models/light", light_model());
            project.write("models/heavy", heavy_model());
            for (name, text) in files {
                project.write(name, text);
            }
        },
    )
}

#[test]
fn an_upgrade_is_measured_and_named_whichever_file_declares_it() {
    let python = PythonEnvironment::new();
    python.install("exporter", "2.0");
    let (wheels, wheel) = (python.folder.path("wheels"), python.wheel("exporter", "1.0"));
    let project = "[project]\nname = 'app'\nversion = '0'\nrequires-python = '>=3.9'\ndependencies = ['exporter==1.0']";
    // Its two extras exclude each other, and only the first is installed.
    let (source, extras) = (format!("source = {{ registry = {wheels:?} }}"), ["cpu", "gpu"]);
    let dependency = |version| format!("[{{ name = 'exporter', version = '{version}', {source} }}]");
    let release = |version| {
        format!(
            "[[package]]\nname = 'exporter'\nversion = '{version}'\n{source}\nwheels = [{{ path = 'exporter-{version}-py3-none-any.whl' }}]\n"
        )
    };
    let uv_lock = format!(
        "version = 1\nrequires-python = '>=3.9'\nconflicts = [[{}]]\n[[package]]\nname = 'app'\nversion = '0'\n\
         source = {{ virtual = '.' }}\noptional-dependencies = {{ cpu = {}, gpu = {} }}\n{}{}",
        extras.map(|extra| format!("{{ package = 'app', extra = '{extra}' }}")).join(", "),
        dependency("1.0"),
        dependency("0.5"),
        release("0.5"),
        release("1.0"),
    );
    let with_extras = format!("{project}\noptional-dependencies = {{ cpu = [], gpu = [] }}");
    let pylock = format!(
        "[[packages]]\nname = 'exporter'\nversion = '1.0'\nwheels = [{{ path = {wheel:?}, upload-time = 2026-01-01T00:00:00Z, hashes = {{}} }}]"
    );
    for files in [
        &[("requirements.txt", "exporter==1.0")][..],
        &[("deps/common.in", "\u{feff}# Pins\r\nExporter == 1.0\r\n"), ("requirements-ci.txt", "-r deps/common.in")],
        &[("pyproject.toml", project), ("requirements-dev.txt", "linter")],
        &[("ci/Dockerfile", "RUN pip install linter 'exporter==1.0'")],
        &[("uv.lock", &uv_lock), ("pyproject.toml", &with_extras)],
        &[("pylock.toml", &pylock)],
        &[("poetry.lock", "[[package]]\nname = 'exporter'\nversion = '1.0'\nmarkers = 'extra == \"export\"'")],
    ] {
        let project = repository("", files);
        project.replace(files[0].0, "1.0", "2.0");
        let before = python.contents();
        let run = python.run(&project);
        assert_contains(&run.case(OUTPUT_CASE).message, "differs       packages: exporter 1.0 → 2.0\n");
        assert_eq!((run.case(OUTPUT_CASE).verdict, python.contents()), (Verdict::Fail, before), "{}", files[0].0);
    }
}

#[test]
fn an_upgrade_must_be_installed_and_leaves_the_bases_result_alone() {
    let (python, project) = (PythonEnvironment::new(), repository("", &[("requirements.txt", "exporter==1.0")]));
    assert!(!python.run(&project).assert_green().stderr.contains("environment"));
    project.write("requirements.txt", "exporter==2.0");
    python.run(&project).assert_error(OUTPUT_CASE, "this change asks for exporter 2.0, but ");
    python.install("exporter", "2.0");
    python.run(&project).assert_over_budget(OUTPUT_CASE);
    project.write("profiles.toml", project.read("profiles.toml") + SLOWDOWN_BUDGET);
    let again = python.run(&project);
    assert_eq!((again.case(SLOWDOWN_CASE).verdict, again.stderr.contains("making")), (Verdict::Fail, false));
}

#[test]
fn a_package_that_the_export_does_not_use_changes_nothing() {
    let (python, project) =
        (PythonEnvironment::new(), repository("", &[("requirements.txt", "exporter==1.0\nlinter==1.0")]));
    python.run(&project).assert_green();
    project.replace("requirements.txt", "linter==1.0", "linter==2.0");
    python.install("linter", "2.0");
    let run = python.run(&project).assert_green();
    assert_eq!((build_count(&run), run.is_unchanged("m")), (0, true));
}

#[test]
fn a_package_that_the_change_adds_is_kept_from_the_base() {
    let export = EXPORT
        .replace("exporter\n", "exporter\ntry: import linter; exporter.MODEL = 'heavy'\nexcept ImportError: pass\n");
    let (python, project) =
        (PythonEnvironment::new(), repository("", &[("requirements.txt", "exporter==1.0"), ("export.py", &export)]));
    project.write("requirements.txt", "exporter==1.0\nlinter==1.0");
    assert_contains(&python.run(&project).case(OUTPUT_CASE).message, "packages: linter none → 1.0");
}

#[test]
fn another_tool_is_asked_for_and_then_run_in_the_checkout() {
    let python = PythonEnvironment::new();
    python.install("exporter", "2.0");
    let unpack =
        |name, version| format!("python3 -m zipfile -e \"{}\" env/lib/*/site-packages\n", python.wheel(name, version));
    let install = format!(
        "python3 -m venv --without-pip env\n{}{}",
        unpack("by_hand", "1.0"),
        unpack("exporter", "$(cat pixi.lock)")
    );
    let project = repository("", &[("pixi.lock", "1.0"), ("install.sh", &install)]);
    project.write("pixi.lock", "2.0");
    python.run(&project).assert_error(OUTPUT_CASE, "pixi.lock has changed, and only its own tool can install it");

    let environment = "environment = { command = 'sh install.sh', sources = ['pixi.lock'], python = 'env/bin/python' }";
    project.write("profiles.toml", project.read("profiles.toml") + environment);
    let run = python.run(&project);
    assert_eq!((run.case(OUTPUT_CASE).verdict, project.path("env").exists()), (Verdict::Fail, false));
    assert_contains(&run.case(OUTPUT_CASE).message, "packages: exporter 1.0 → 2.0");
}

#[test]
fn a_command_that_names_one_python_for_both_sides_is_an_error() {
    let python = PythonEnvironment::new();
    python.install("exporter", "2.0");
    let project = repository("", &[("requirements.txt", "exporter==1.0")]);
    project.replace(
        "profiles.toml",
        "'python3 ",
        &format!("'\"{}\" ", python.folder.path("venv/bin/python").display()),
    );
    project.commit();
    project.git("branch -f main");
    project.write("requirements.txt", "exporter==2.0");
    python.run(&project).assert_error(OUTPUT_CASE, "have the command call `python3` from the PATH");
}

#[test]
fn another_python_must_be_the_one_on_the_path() {
    let (python, project) = (PythonEnvironment::new(), repository("", &[("setup.cfg", "[flake8]")]));
    project.write("setup.cfg", "[flake8]\nmax-line-length = 100");
    python.run(&project).assert_green();
    project.write(".python-version", "3.99");
    python.run(&project).assert_error(OUTPUT_CASE, "this change asks for Python 3.99, but the PATH has 3.");
}

#[test]
fn a_command_that_installs_never_does_so_into_the_users_environment_at_the_base() {
    let install = "\nimport os, sysconfig; open(sysconfig.get_path('purelib') + '/origin', 'x').write(os.getcwd())";
    let export = format!(
        "import os, sysconfig; os.system(f\"rm -f '{{sysconfig.get_path('purelib')}}/origin'\")\n{EXPORT}{install}"
    );
    let (python, project) = (PythonEnvironment::new(), repository("", &[("export.py", &export)]));
    project.write("export.py", export + "\n# Edited.");
    assert_eq!(build_count(&python.run(&project).assert_green()), 2);
    assert!(!python.shell("cat venv/lib/*/site-packages/origin").contains(".checkout"));
}

#[test]
fn a_loose_requirement_in_another_changed_file_hides_no_upgrade() {
    let python = PythonEnvironment::new();
    python.install("exporter", "2.0");
    let project = repository("", &[("requirements-dev.txt", "exporter"), ("requirements.txt", "exporter==1.0")]);
    project.write("requirements-dev.txt", "exporter\nlinter");
    project.write("requirements.txt", "exporter==2.0");
    assert_contains(&python.run(&project).case(OUTPUT_CASE).message, "packages: exporter 1.0 → 2.0");
}

#[test]
fn a_python_model_runs_on_each_sides_own_packages() {
    let python = PythonEnvironment::new();
    python.install("exporter", "2.0");
    let profile = "[profile.net]\nmodel.python = 'bench.py:net'\nbaseline.git = 'main'\ntotal.slowdown = '100%'";
    let bench =
        "import exporter\ndef net(): return lambda: sum(range(300_000 if exporter.MODEL == 'heavy' else 10_000))";
    let project = Project::new(profile).on_a_branch(|project| {
        project.write("bench.py", bench);
        project.write("requirements.txt", "exporter==1.0");
    });
    project.write("requirements.txt", "exporter==2.0");
    let run = python.run(&project);
    run.assert_over_budget("net::total::slowdown");
    assert_contains(&run.case("net::total::slowdown").message, "packages: exporter 1.0 → 2.0");
}

#[test]
fn a_bisection_finds_the_commit_that_only_upgrades_a_package() {
    let python = PythonEnvironment::new();
    let project = repository("samples = 40", &[("requirements.txt", "exporter==1.0\nlinter==1.0\n")]);
    let upgrades = ["exporter", "linter"].map(|package| {
        project.replace("requirements.txt", &format!("{package}==1.0"), &format!("{package}==2.0"));
        project.commit();
        python.install(package, "2.0");
        project.git("rev-parse --short=9 HEAD")
    });
    let run = python.run_with_flags(&project, &["--bisect", "main", "HEAD", "--min-slowdown", "500%"]).assert_green();
    for part in ["1 commit made it", upgrades[0].trim(), "packages: exporter 1.0 → 2.0\n", "in 1 timed comparison"] {
        assert_contains(&run.stdout, part);
    }
}

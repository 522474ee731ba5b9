"""The commands that a user of the wheel types."""

import shutil
from pathlib import Path

import latency_budget

MODELS = Path(__file__).parents[2] / "models"

SLEEPER = """
    import time, latency_budget
    def quick():
        def run():
            with latency_budget.layer("wait"):
                time.sleep(0.002)
            return [1.0, 2.0]
        return run
    def slow():
        return lambda: time.sleep(0.04) or [1.0, 2.0]
"""


def test_init_adds_only_the_profile_and_an_ignore_line(project):
    project.bench("def mlp(): return nn.Sequential(nn.Linear(8, 16), nn.ReLU())")
    project.start_a_pull_request()
    run = project.run("latency-budget", "init", "bench.py:mlp", "--input-shape", "2x8")
    assert run.green, run.printed
    assert project.git("status", "--short").split() == ["??", ".gitignore", "??", "profiles.toml"]
    assert "macs = 256\nparams = 144" in (project.folder / "profiles.toml").read_text()
    assert project.test().case("mlp::total::macs")["verdict"] == "pass"
    assert "already has `mlp`" in project.run("latency-budget", "init", "bench.py:mlp").printed


def test_flags_that_only_cargo_has_a_use_for_are_refused(project):
    project.write("bench.py", SLEEPER)
    for flag, command in {
        "--git": "init bench.py:quick --git file:///elsewhere",
        "--registry-version": "profile bench.py:quick --registry-version 1",
        "--update-scripts": "doctor --update-scripts",
    }.items():
        run = project.run("latency-budget", *command.split())
        assert not run.green and f"{flag} is for `cargo latency`" in run.printed, run.printed
    assert not (project.folder / "profiles.toml").exists()


def test_compare_takes_two_functions(project):
    project.write("bench.py", SLEEPER)
    run = project.run("latency-budget", "compare", "bench.py:quick", "bench.py:slow")
    assert run.green and "slower" in run.printed, run.printed
    assert "the same, to the last bit" in run.printed


def test_an_onnx_model_is_gated_and_an_archive_is_refused(project):
    for name in ["encoder.onnx", "encoder.pt2"]:
        shutil.copy(MODELS / name, project.folder)
    project.write(
        "profiles.toml",
        """
        [profile.onnx]
        model = "encoder.onnx"
        sweep = { length = [16] }
        total = { latency = "1s", macs = 294_976 }
        [profile.archive]
        model = "encoder.pt2"
        """,
    )
    run = project.test()
    assert run.case("onnx::length_16::total::macs")["estimate"] == 294_976
    assert run.case("onnx::length_16::total::p50")["verdict"] == "pass"
    assert "the wheel runs only Python and ONNX models" in run.message("archive::runs")


def test_pytest_reports_each_case_even_outside_its_testpaths(project):
    project.write("bench.py", SLEEPER)
    project.profiles(quick='layers."*" = "1s"', slow='total = "4ms"')
    project.write("pytest.ini", "[pytest]\ntestpaths = tests")
    project.write("tests/test_other.py", "def test_other(): assert 1 + 1 == 2")
    assert "1 passed" in project.run("pytest").printed

    run = project.run("pytest", "--latency", "-v")
    assert not run.green and "1 failed, 2 passed" in run.printed, run.printed
    assert "profiles.toml::quick::layer::wait::p50 PASSED" in run.printed
    assert "over its 4 ms budget" in run.printed

    assert "1 failed, 2 passed" in project.run("pytest", "--latency", "tests").printed
    selected = project.run("pytest", "--latency", "profiles.toml::quick::layer::wait::p50")
    assert selected.green and [it["name"] for it in selected.report["profiles"]] == ["quick"]


def test_pytest_does_not_collect_the_bases_tests(project):
    project.write("bench.py", SLEEPER)
    project.profiles(quick='baseline.git = "main"\ntotal.slowdown = "3%"')
    project.write("test_other.py", "def test_other(): assert 1 + 1 == 2")
    project.start_a_pull_request()
    for _ in range(2):
        run = project.run("pytest", "--latency")
        assert run.green and "2 passed" in run.printed, run.printed


def test_pytest_does_not_pass_without_a_usable_profile_file(project):
    project.write("test_other.py", "def test_other(): assert 1 + 1 == 2")
    missing = project.run("pytest", "--latency")
    assert not missing.green and "found no profiles.toml" in missing.printed
    project.profiles(quick="thread = 1")
    misspelt = project.run("pytest", "--latency")
    assert not misspelt.green and "did you mean `threads`" in misspelt.printed


def test_the_package_is_typed_and_its_marker_is_idle_outside_a_measurement():
    assert Path(latency_budget.__file__).with_name("py.typed").exists()
    with latency_budget.layer("outer") as nothing:
        assert nothing is None


def test_a_slowdown_is_accepted_and_then_found_in_the_history(project):
    project.write("bench.py", SLEEPER)
    project.profiles(quick='baseline.git = "main"\ntotal.slowdown = "100%"\nsamples = 20')
    project.start_a_pull_request()
    accept = ["latency-budget", "accept", "--reason", "Waits longer"]
    assert "run `latency-budget test` first" in project.run(*accept).printed
    project.replace("bench.py", "0.002", "0.05")
    assert "latency-budget accept --reason" in project.test().message("quick::total::slowdown")
    assert "CI is set" in project.run(*accept, in_ci=True).printed
    assert project.run(*accept).green
    run = project.run("pytest", "--latency")
    assert run.green and ": Waits longer" in run.printed, run.printed

    project.git("commit", "-qam", "Wait longer")
    run = project.run("latency-budget", "bisect", "main", "--min-slowdown", "100%")
    assert run.green and "wait: its own code is slower, at bench.py:6" in run.printed, run.printed
    assert (project.folder / "target/latency/bisect/report.html").exists()

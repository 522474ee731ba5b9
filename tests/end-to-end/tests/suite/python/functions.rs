//! What is measured of a plain Python function.

use super::project;
use crate::support::assert_contains;

#[test]
fn stages_nest_and_a_sweeps_variable_reaches_the_set_up() {
    let bench = "
import time, latency_budget
def net(millis):
    @latency_budget.layer('outer')
    def run():
        with latency_budget.layer('wait'):
            time.sleep(millis / 1000)
    return run";
    let run = project("sweep.millis = [1, 100]\nlayers.outer = '10ms'\ntotal.macs = 1", bench).run(&[]);
    let profile = &run.report.profiles[0];
    let names: Vec<&str> = profile.layers.iter().map(|layer| &*layer.name).collect();
    assert_eq!(names, ["outer", "outer.wait"]);
    assert_eq!(profile.layers[1].source.as_deref(), Some("bench.py:6"));
    assert_eq!(profile.format.as_deref(), Some("python"));
    assert_contains(&run.case("net::millis_100::layer::outer::p50").message, "over its 10 ms budget");
    assert_contains(&run.case("net::millis_1::total::macs").message, "seen only in PyTorch");
}

#[test]
fn a_module_is_found_by_its_name_and_leaves_no_bytecode() {
    let project = project("", "");
    project.write("profiles.toml", "[profile.net]\nmodel = { python = 'pack.inner:net', folder = 'src' }");
    project.write("src/pack/__init__.py", "");
    project.write("src/pack/size.py", "SIZE = 3");
    project.write("src/pack/inner.py", "from .size import SIZE\ndef net(): return lambda: SIZE");
    let run = project.run(&[]);
    assert!(run.green, "{}", run.stdout);
    assert!(!project.path("src/pack/__pycache__").exists());
}

#[test]
fn a_leak_is_red_and_callers_share_the_function() {
    let bench = "kept = []\ndef net(): return lambda: kept.append(b'x' * (len(kept) % 2 + 100_000))";
    let run = project("load.concurrency = 2\ntotal = { growth = '10KiB', resident = '64GiB' }", bench).run(&[]);
    assert_contains(&run.case("net::total::growth").message, "over its 10 KiB budget");
    assert!(!run.case("net::total::resident").failed, "{}", run.stdout);
}

#[test]
fn recording_writes_a_time_with_the_calibration_for_plain_python() {
    let project = project("", "def net(): return lambda: sum(range(1000))");
    let run = project.run(&["--record", "--headroom", "1000%"]);
    assert!(run.green, "{}", run.stderr);
    assert_contains(&project.read("profiles.toml"), "workload = 5, python = \"3.");
    assert!(project.run(&[]).green);
}

#[test]
fn a_private_variable_is_not_written_to_the_cache() {
    let bench = "
import os
os.environ['HF_TOKEN'] = 'private-1'
os.environ['DATABASE'] = open('.env').read()
def net(): return int";
    let project = project("", bench);
    project.write(".env", "private-2");
    project.run(&[]).assert_green();
    let files = walkdir::WalkDir::new(project.path("cache")).into_iter().flatten();
    let contents: Vec<Vec<u8>> = files.filter_map(|file| std::fs::read(file.path()).ok()).collect();
    let has = |text: &str| contents.iter().any(|bytes| String::from_utf8_lossy(bytes).contains(text));
    assert!(has("bench.py") && !has("private-"));
}

#[test]
fn a_result_whose_objects_refer_to_each_other_is_described() {
    let bench = "
class Node: pass
def net():
    nodes = [Node() for _ in range(100)]
    for node in nodes: node.others = nodes
    return lambda: nodes";
    project("timeout = '1m'", bench).run(&[]).assert_green();
}

/// The function takes aligned blocks as PyTorch does for its tensors. Whatever the worker kept between runs would lie
/// among them, and each run would then have to take new pages.
#[test]
fn the_workers_own_records_do_not_move_a_models_tensors() {
    let bench = "
import ctypes
libc, places = ctypes.CDLL(None), set()
def net():
    blocks = [ctypes.c_void_p() for _ in range(3)]
    def run():
        for block, size in zip(blocks, [120_000, 120_000, 60_000]):
            libc.posix_memalign(ctypes.byref(block), 64, size)
            places.add(block.value >> 16)
        for block in blocks: libc.free(block)
        assert len(places) < 200, 'the heap keeps growing'
    return run";
    project("samples = 4000\ntotal = '1s'", bench).run(&[]).assert_green();
}

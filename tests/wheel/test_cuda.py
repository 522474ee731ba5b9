"""Python models on a GPU, against CUDA's own events. These are skipped where there is none."""

import statistics

import pytest
import torch

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

BENCH = """
    def net():
        layers = nn.Linear(4096, 4096), nn.Linear(4096, 3 * 4096), nn.ReLU()
        return nn.Sequential(*layers), torch.randn(4096, 4096)
    def function(device):
        module, x = net()
        module, x = module.to(device), x.to(device)
        return torch.no_grad()(lambda: module(x))
    def compiled():
        module, x = net()
        return torch.compile(module), x
    def unannounced(): return function("cuda")
    def idle(): return function("cpu")
"""


def nanos_by_events(run):
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    run()
    end.record()
    end.synchronize()
    return 1e6 * start.elapsed_time(end)


def test_totals_layers_and_counts_agree_with_pytorch(project):
    project.bench(BENCH)
    on_the_gpu = 'device = "cuda"\ntotal = "1s"'
    project.profiles(net=on_the_gpu, function=on_the_gpu, compiled=on_the_gpu)
    run = project.test()
    definitions = {}
    exec((project.folder / "bench.py").read_text(), definitions)
    function = definitions["function"]("cuda")
    expected = statistics.median(nanos_by_events(function) for _ in range(50))

    for name in ["net", "function", "compiled"]:
        profile = run.profile(name)
        total, unsynchronised = (
            profile["total"]["latency_ns"]["p50"],
            profile["unsynchronised_ns"]["p50"],
        )
        print(f"{name}: {total:.0f} ns against {expected:.0f}, unsynchronised {unsynchronised:.0f}")
        assert total == pytest.approx(expected, rel=0.5)
        assert unsynchronised < total / 2
        assert profile["total"]["macs"] == 4 * 4096**3
        assert profile["total"]["memory_bytes"] >= 4 * 3 * 4096**2
    for name in ["net", "function"]:
        print(f"{name}: the larger layer's share is {run.layers(name)['1']['share']:.3f}")
        assert run.layers(name)["1"]["share"] == pytest.approx(0.75, abs=0.1)


def test_work_on_another_device_than_the_profiles_is_refused(project):
    project.bench(BENCH)
    project.profiles(unannounced="", idle='device = "cuda"')
    run = project.test()
    assert "it uses cuda, but its `device` is cpu" in run.message("unannounced::runs")
    assert "it has put nothing there" in run.message("idle::runs")


def test_a_pull_request_is_judged_and_a_queue_is_served(project):
    project.bench(BENCH)
    project.profiles(
        net='device = "cuda"\nbaseline.git = "main"\ntotal.slowdown = "5%"',
        function='device = "cuda"\nload.rate = 20\ntotal = "1s"',
    )
    project.start_a_pull_request()
    project.replace("bench.py", "def idle", "def unused")
    harmless = project.test()
    print(harmless.message("net::total::slowdown"))
    assert harmless.green, harmless.printed

    project.replace("bench.py", "nn.ReLU()", "nn.ReLU(), nn.Linear(3 * 4096, 4096)")
    message = project.test("net::").message("net::total::slowdown")
    print(message)
    assert "slower than the baseline, over" in message and " 3: new layer" in message

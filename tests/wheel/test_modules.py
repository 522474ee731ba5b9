"""What is measured of modules and of functions that call them."""

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

NET = """
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = nn.Conv2d(3, 4, 3)
            self.heads = nn.ModuleList([nn.Linear(6, 6), nn.Linear(6, 6)])
            self.heads[1].weight = self.heads[0].weight
        def forward(self, x):
            x = self.conv(x)
            for head in self.heads:
                x = head(x)
            return torch.einsum("bcij,bcjk->bcik", x, x)
"""


def test_counts_equal_pytorchs_and_layers_have_their_names_and_lines(project):
    project.bench(NET + "    def net(): return Net()")
    project.profiles(net='input_shape = ["batch", 3, 8, 8]\nsweep.batch = [2]\ntotal = "1s"')
    run = project.test()
    definitions = {}
    exec((project.folder / "bench.py").read_text(), definitions)
    net = definitions["Net"]()
    with FlopCounterMode(display=False) as counter:
        net(torch.randn(2, 3, 8, 8))

    profile, layers = run.profile("net::batch_2"), run.layers("net::batch_2")
    assert 2 * profile["total"]["macs"] == counter.get_total_flops()
    assert profile["total"]["params"] == sum(parameter.numel() for parameter in net.parameters())
    assert profile["total"]["memory_bytes"] >= 2 * (2 * 4 * 6 * 6 * 4)
    assert list(layers) == [name for name, _ in net.named_modules() if name]
    assert (layers["conv"]["type"], layers["conv"]["source"]) == ("Conv2d", "bench.py:9")
    assert {op["kind"]: op["calls"] for op in profile["ops"]}["linear"] == 2


def test_the_fused_path_of_an_encoder_stays_on(project):
    project.bench("""
        def encoder():
            layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
            layer.linear1.forward = lambda x: 1 / 0
            return nn.TransformerEncoder(layer, 1), torch.randn(1, 4, 16)
    """)
    project.profiles(encoder='layers."layers.0" = "1s"\ntotal.macs = "1M"')
    run = project.test()
    assert run.green, run.printed
    projections, attention = 4 * (4 * 16 * 16 + 2 * 16 * 32), 2 * 4 * 4 * 16
    assert run.profile("encoder")["total"]["macs"] == projections + attention


def test_a_functions_modules_are_named_within_what_holds_them(project):
    project.bench("""
        def one():
            outer = nn.ModuleDict({"used": nn.Linear(4, 4, bias=False), "idle": nn.Linear(4, 4)})
            unrelated = nn.Linear(100, 100)
            return torch.no_grad()(lambda: (outer["used"](torch.ones(2, 3, 4)), unrelated.bias))
        class Head(nn.Sequential): pass
        def several():
            first, second, head = nn.Linear(4, 4), nn.Linear(4, 4), Head(nn.Linear(4, 2))
            def run():
                x = second(first(torch.ones(4)))
                with latency_budget.layer("decide"):
                    return head(x)
            return run
    """)
    project.profiles(one="total.params = 1000", several="layers.decide = { macs = 8, params = 10 }")
    run = project.test()
    assert list(run.layers("one")) == ["used"]
    assert run.profile("one")["total"]["params"] == 16 + 20
    assert "linear" in [op["kind"] for op in run.profile("one")["ops"]]
    assert list(run.layers("several")) == [
        *["Linear", "Linear_2"],
        *["decide", "decide.Head", "decide.Head.0"],
    ]
    assert run.case("several::layer::decide::macs")["estimate"] == 8
    assert run.case("several::layer::decide::params")["estimate"] == 10


def test_every_run_gets_its_inputs_as_they_were_in_inference_mode(project):
    project.bench("""
        class Cache:
            def __init__(self): self.steps = [torch.zeros(2)]
        class Net(nn.Module):
            def forward(self, x, cache):
                assert torch.is_inference_mode_enabled() and not self.training
                assert x.dtype == torch.bfloat16 and x.sum() == 2 and len(cache.steps) == 1
                cache.steps.append(x.add_(1))
                return x
        def net(): return Net(), {"x": torch.ones(2), "cache": Cache()}
    """)
    project.profiles(net='dtype = "bfloat16"\ntotal = "1s"')
    run = project.test()
    assert run.green, run.printed


def test_unusual_code_runs_as_it_is_written(project):
    project.bench("""
        import copy, gc
        def unusual():
            net = nn.Linear(4, 4)
            gc.freeze()
            def run():
                with torch.no_grad():
                    x = copy.deepcopy(net)(net(torch.ones(4)))
                assert net.forward.__name__ == "forward"
                return torch.autograd.grad(x.requires_grad_().sum(), x)
            return run
        class Attention(nn.Module):
            def forward(self, query, key):
                assert query is key and query.dtype == torch.float64
                return query
        def shared_input(): return Attention(), (torch.ones(2),) * 2
    """)
    project.profiles(
        unusual='total = { latency = "1s", params = 20 }', shared_input='dtype = "float64"'
    )
    run = project.test()
    assert run.green, run.printed
    assert run.profile("unusual")["total"]["params"] == 20


def test_a_set_up_can_load_a_saved_model(project):
    net, x = nn.Sequential(nn.Linear(4, 4), nn.ReLU()).eval(), torch.ones(2, 4)
    torch.jit.script(net).save(project.folder / "net.pt")
    torch.export.save(torch.export.export(net, (x,)), project.folder / "net.pt2")
    project.bench("""
        def scripted(): return torch.jit.load("net.pt"), torch.ones(2, 4)
        def exported():
            return torch.export.unflatten(torch.export.load("net.pt2")), torch.ones(2, 4)
    """)
    total = 'total = { latency = "1s", macs = 32, params = 20 }\n'
    project.profiles(scripted=total, exported=total + 'layers.0 = "1s"')
    run = project.test()
    assert run.green, run.printed
    assert run.profile("scripted")["total"]["macs"] == run.layers("exported")["0"]["macs"] == 32


def test_a_mix_under_load_has_new_values_for_each_call(project):
    project.bench("""
        class Net(nn.Linear):
            seen = []
            def forward(self, x):
                assert torch.is_inference_mode_enabled() and torch.get_num_threads() == 1
                Net.seen = [*Net.seen[-50:], x.sum().item()]
                assert len(Net.seen) < 50 or len(set(Net.seen)) > 10
                return super().forward(x)
        def net(): return Net(8, 8)
    """)
    project.profiles(
        net="""
        input_shape = ["rows", 8]
        mix.rows = [1, 4]
        load.concurrency = 2
        total = { latency = "1s", macs = 256, resident = "64GiB" }
        """
    )
    run = project.test()
    assert run.green, run.printed
    assert run.case("net::total::macs")["estimate"] == 4 * 8 * 8


def test_work_that_cannot_be_seen_is_not_counted_as_zero(project):
    project.bench("""
        from concurrent.futures import ThreadPoolExecutor
        def threaded():
            net, pool = nn.Linear(8, 8), ThreadPoolExecutor(1)
            return lambda: pool.submit(net, torch.ones(8)).result()
    """)
    project.profiles(threaded="total.macs = 1")
    assert "ran on another thread" in project.test().message("threaded::total::macs")


def test_settings_that_cannot_apply_are_refused_with_the_reason(project):
    project.bench("""
        def own_inputs(): return nn.ReLU(), (torch.ones(2),)
        def no_inputs(): return nn.ReLU()
        def open_input(): return nn.Embedding(10, 2)
        def elsewhere(): return nn.ReLU()
    """)
    project.profiles(
        own_inputs="input_shape = [2]",
        no_inputs="",
        open_input='inputs = [{ shape = [1, 20], dtype = "int64" }]',
        elsewhere='input_shape = [2]\ndevice = "cuda:99"\nif_unavailable = "skip"',
    )
    run = project.test()
    assert "`inputs` cannot apply, because `own_inputs` returns" in run.message("own_inputs::runs")
    assert "the module has no inputs" in run.message("no_inputs::runs")
    assert "give a `shape` with a `range`" in run.message("open_input::runs")
    assert run.case("elsewhere::runs")["verdict"] == "skipped"


def test_a_hand_written_activation_is_red_with_its_layer_its_line_and_its_error(project):
    project.bench("""
        class Act(nn.Module):
            def forward(self, x):
                return x.relu()
        def net(): return nn.Sequential(nn.Linear(64, 64), Act())
    """)
    project.profiles(
        net="""
        input_shape = [64, 64]
        baseline.git = "main"
        total = { slowdown = "100%", output_error = "1%" }
        """
    )
    project.start_a_pull_request()
    project.replace("bench.py", "x.relu()", "sum(x.tanh() for _ in range(300)) / 300")
    run = project.test()
    assert " 1: relu became " in run.message("net::total::slowdown")
    assert "at bench.py:4" in run.message("net::total::slowdown")

    torch.manual_seed(0)
    x = nn.Linear(64, 64)(torch.randn(1024, 64))
    expected = ((x.tanh() - x.relu()).norm() / x.relu().norm()).item()
    assert abs(run.case("net::total::output_error")["estimate"] - expected) < 0.1

"""Models that use `torch.compile`. A back end that counts its graphs stands in for Inductor."""

BLOCKS = """
    graphs = []
    def counting(graph, inputs):
        graphs.append(graph)
        assert len(graphs) <= MOST_GRAPHS, "measuring changed what is compiled"
        return graph.forward
    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.fc = nn.Linear(8, 8)
        def forward(self, x):
            with latency_budget.layer("stage"):
                x = self.fc(x)
            return x.relu()
"""


def test_measuring_compiles_nothing_more_and_times_the_layers_that_it_can(project):
    project.bench(
        BLOCKS
        + """
    MOST_GRAPHS = 1
    def whole():
        return torch.compile(nn.Sequential(Block(), Block()), backend=counting), torch.ones(2, 8)
    def in_part():
        blocks = torch.compile(Block(), backend=counting), nn.Linear(8, 2)
        return nn.Sequential(*blocks), torch.ones(2, 8)
    def staged():
        block = torch.compile(Block(), backend=counting)
        def run():
            with latency_budget.layer("prepare"):
                x = torch.ones(2, 8)
            return block(x)
        return run
    """
    )
    total = 'total = { latency = "1s", graph_breaks = 0, recompiles = 0, macs = 256 }\n'
    project.profiles(
        whole=total + 'layers.0 = { latency = "1s", macs = 128 }',
        in_part=total,
        staged='layers.prepare = "1s"',
    )
    run = project.test()
    failed = [case for case in run.report["cases"] if case["failed"]]
    assert [case["name"] for case in failed] == ["whole::layer::0::p50"], run.printed
    assert "timing them would change what is compiled" in failed[0]["message"]
    assert run.profile("whole")["total"]["macs"] == 256

    assert list(run.layers("staged")) == ["prepare"]
    layers = run.layers("in_part")
    assert list(layers) == ["0", "1"]
    assert (layers["0"]["type"], layers["0"]["macs"]) == ("Block", 128)
    assert layers["0"]["latency_ns"]["p50"] > 0


def test_a_graph_break_and_a_recompilation_have_their_reasons_and_lines(project):
    project.bench("""
        class Gate(nn.Module):
            def forward(self, x):
                x = x.sin()
                if x.sum() > -1e9:
                    x = x + 1
                return x
        def breaks(): return torch.compile(nn.Sequential(Gate()), backend="eager"), torch.ones(2)
        class Plain(nn.Module):
            def forward(self, x): return x.sin()
        def recompiles():
            import logging; logging.disable()
            return torch.compile(Plain(), backend="eager", dynamic=False)
        def eager(): return Plain(), torch.ones(2)
    """)
    project.profiles(
        breaks="total.graph_breaks = 0",
        recompiles='input_shape = ["n"]\nmix.n = [2, 3, 4]\ntotal.recompiles = 1',
        eager="total.graph_breaks = 0",
    )
    run = project.test()
    assert "has 1 graph break, over its budget of 0" in run.message("breaks::total::graph_breaks")
    assert "0: Data-dependent branching, at bench.py:5" in run.message(
        "breaks::total::graph_breaks"
    )
    message = run.message("recompiles::total::recompiles")
    assert "is compiled again 2 times" in message and "size mismatch" in message
    assert "at bench.py:10" in message
    assert run.case("eager::total::graph_breaks")["verdict"] == "error"


def test_the_time_to_compile_is_the_first_run(project):
    project.bench("""
        def slowly(graph, inputs):
            time.sleep(1)
            return graph.forward
        def net(): return torch.compile(nn.Linear(2, 2), backend=slowly), torch.ones(2)
    """)
    project.profiles(net='total = "100ms"')
    run = project.test()
    assert run.green, run.printed
    assert run.profile("net")["total"]["first_run_ns"] > 1e9

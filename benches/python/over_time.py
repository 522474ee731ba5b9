"""Lives through three events in the repository of planted.py, and prints what the gate does.

Usage: python benches/python/over_time.py accept|drift|bisect [RUNS] [FOLDER]
Run it in an environment that has the wheel. The repository is kept if FOLDER is given.
"""

from __future__ import annotations

import json
import sys
import tempfile
import time
from pathlib import Path

from gate import Run, run_the_gate
from planted import Repository, line_of


def describe(run: Run) -> str:
    totals = (it for it in run.report["cases"] if "::total::" in it["name"])
    figures = (
        f"{it['metric']} {it['estimate']:+.1%} against {it['limit']:.1%} ({it['verdict']})"
        for it in totals
        if it["unit"] == "fraction" and "estimate" in it
    )
    return f"{'green' if run.is_green else 'red'} in {run.seconds:.0f} s: {', '.join(figures)}"


def merge(repository: Repository, subject: str) -> None:
    repository.commit(subject)
    repository.git("branch", "--force", "main")


def accept(folder: Path, runs: int) -> None:
    repository = Repository(folder)
    repository.git("checkout", "-qb", "work")
    repository.slow_down("pool", 22)
    print("22% slower:", describe(run_the_gate(folder)))
    print(repository.run("accept", "--reason", "Pools with more care").stdout)
    print(repository.git("diff", "profiles.toml"))
    for _ in range(runs):
        print("accepted:", describe(run_the_gate(folder)), flush=True)
    merge(repository, "Pool with more care")
    repository.slow_down("mix", 6)
    print("a further 6%:", describe(run_the_gate(folder)))


def drift(folder: Path, runs: int) -> None:
    repository = Repository(folder)
    # Each step is all in one layer, whose own budget would stop the first of them.
    profiles = folder / "profiles.toml"
    profiles.write_text(profiles.read_text().partition("[profile.embed.layers]")[0])
    repository.commit("Budget only the total")
    repository.git("checkout", "-qb", "work")
    for number in range(1, runs + 1):
        repository.slow_down("pool", 2)
        run = run_the_gate(folder)
        print(f"merge {number}:", describe(run), flush=True)
        if not run.is_green:
            return
        merge(repository, f"Step {number}")


def make_history(folder: Path) -> tuple[Repository, dict[str, str]]:
    """Makes 60 commits, half of which edit the model's file. Returns each culprit's line."""
    repository = Repository(folder, {"scale": 12})
    planted = {13: ("mix", 5), 31: ("scale", -8), 44: ("pool", 20)}
    culprits = {}
    for number in range(1, 61):
        stage, percent = planted.get(number, ("", 0))
        if stage:
            repository.slow_down(stage, percent)
        elif number in (22, 23) or number % 2 == 0:
            repository.remark = "\nthis does not parse" if number == 22 else str(number)
            repository.write_model()
        else:
            (folder / ("README.md" if number % 4 == 1 else "server.py")).write_text(f"# {number}")
        commit = repository.commit(f"Change {number}")
        if percent > 0:
            culprits[commit] = line_of(stage)
    return repository, culprits


def bisect(folder: Path, runs: int) -> None:
    repository, culprits = make_history(folder)
    for _ in range(runs):
        start = time.perf_counter()
        repository.run("bisect", "v1").check_returncode()
        result = json.loads((folder / "target/latency/bisect/bisect.json").read_bytes())
        found = {it["commit"]: it["source"] for it in result["culprits"]}
        sizes = " and ".join(f"{it['slowdown']:+.1%}" for it in result["culprits"])
        print(
            f"{'right' if found == culprits else f'WRONG {found}'}: {sizes},",
            f"{len(result['skipped'])} skipped,",
            f"{result['profiles'][0]['timed_comparisons']} timed comparisons,",
            f"{time.perf_counter() - start:.0f} s",
            flush=True,
        )


def main() -> None:
    event = {"accept": accept, "drift": drift, "bisect": bisect}[sys.argv[1]]
    runs = int(sys.argv[2]) if sys.argv[2:] else 10
    with tempfile.TemporaryDirectory() as temporary:
        event(Path(sys.argv[3]) if sys.argv[3:] else Path(temporary, "repository"), runs)


if __name__ == "__main__":
    main()

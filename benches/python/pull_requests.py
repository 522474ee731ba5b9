"""Opens pull requests on the models of service.py, and prints what the gate says of each.

Usage: python benches/python/pull_requests.py [RUNS]      in an environment that has the wheel
RUNS is the number of pull requests that change only a comment, each of them another one.
"""

from __future__ import annotations

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from gate import Run, run_the_gate

SERVICE = Path(__file__).with_name("service.py").read_text()

GELU = "0.5 * x * (1 + torch.tanh(0.79788456 * (x + 0.044715 * torch.pow(x, 3))))"
LOOP = "for _ in range(200_000):\n            pass\n        return hidden.mean(1)"
BRANCH = "if x.sum() < 0:\n            x = -x\n        return x * 2"

# Each has the set-up, the code that it replaces, and the new code.
REGRESSIONS = {
    "A hand-written GELU": ("minilm", "nn.functional.gelu(x)", GELU),
    "A slow Python loop": ("minilm", "return hidden.mean(1)", LOOP),
    "A padding mask": ("encoder", "self.stack(x)", "self.stack(x, src_key_padding_mask=padding)"),
    "A new graph break": ("compiled", "return x * 2", BRANCH),
}


def repository(folder: Path, set_up: str) -> Path:
    """Returns a repository whose main branch has the gate, as `init` writes it."""
    folder /= set_up
    if not folder.exists():
        folder.mkdir()
        (folder / "service.py").write_text(SERVICE)
        git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.com"]
        init = [str(Path(sys.executable).with_name("latency-budget")), "init"]
        for command in [
            [*git, "init", "-b", "main"],
            [*init, f"service.py:{set_up}"],
            [*git, "add", "-A"],
            [*git, "commit", "-m", "Add the gate"],
            [*git, "checkout", "-b", "work"],
        ]:
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder


def pull_request(folder: Path, service: str) -> Run:
    (folder / "service.py").write_text(service)
    return run_the_gate(folder)


def main() -> None:
    count = int(sys.argv[1]) if sys.argv[1:] else 20
    with tempfile.TemporaryDirectory() as temporary:
        minilm = repository(Path(temporary), "minilm")
        untouched = pull_request(minilm, SERVICE)
        print(f"Nothing that it reads: green {untouched.is_green}, in {untouched.seconds:.0f} s")
        runs = [pull_request(minilm, f"{SERVICE}# {number}\n") for number in range(count)]
        slowdowns = [run.report["cases"][0]["estimate"] for run in runs]
        print(
            f"Only a comment: {sum(run.is_green for run in runs)} of {count} green, "
            f"from {min(slowdowns):+.1%} to {max(slowdowns):+.1%}, "
            f"in a median of {statistics.median(run.seconds for run in runs):.0f} s",
            flush=True,
        )
        for name, (set_up, old, new) in REGRESSIONS.items():
            run = pull_request(repository(Path(temporary), set_up), SERVICE.replace(old, new))
            print(f"\n{name}: green {run.is_green}, in {run.seconds:.0f} s")
            of_the_total = (case for case in run.report["cases"] if "::total::" in case["name"])
            print(*(case["message"] for case in of_the_total if case["failed"]), sep="\n")


if __name__ == "__main__":
    main()

"""Compare the harness's totals with plain ONNX Runtime and PyTorch, on published models.

The harness gets the least profile that it accepts, and the plain loop gets real inputs. They take
turns, and each ratio is the median over the rounds. The arguments, if any, pick models by name.
"""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
import torch
from huggingface_hub import hf_hub_download
from transformers import AutoModelForCausalLM, AutoTokenizer

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "zoo" / "published"
ROUNDS, SECONDS_OF_PLAIN_RUNS, NEW_TOKENS = 5, 3.0, 16
TEXT = (
    "A test that fails at random is worse than no test, because people learn to run it again "
    "until it passes, and then they do the same on the day when it has found a real fault."
)
# "The quick brown fox jumps over the lazy dog."
PHONEMES = "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ."  # noqa: RUF001

# Makes one run, and gives its seconds for each of the profile's parts, such as its phases.
Plain = Callable[[], list[float]]


@dataclass
class Trial:
    profile: str
    plain: Plain


def session_on(path: str, feeds: dict[str, np.ndarray]) -> Plain:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)

    def run() -> list[float]:
        start = time.perf_counter()
        session.run(None, feeds)
        return [time.perf_counter() - start]

    return run


def in_a_file(name: str, array: np.ndarray) -> str:
    np.save(FOLDER / f"{name}.npy", array)
    return f"{{ name = '{name}', file = '{name}.npy' }}"


def minilm(file: str) -> Trial:
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}")
    tokenizer = AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    feeds = dict(tokenizer(TEXT, return_tensors="np", return_token_type_ids=True))
    sweep = f"{{ batch_size = [1], sequence_length = [{feeds['input_ids'].size}] }}"
    return Trial(f"model = '{path}'\nsweep = {sweep}", session_on(path, feeds))


def piper() -> Trial:
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    path = hf_hub_download("rhasspy/piper-voices", voice)
    settings = json.loads(
        Path(hf_hub_download("rhasspy/piper-voices", f"{voice}.json")).read_text()
    )
    spaced = "^_" + "".join(f"{phoneme}_" for phoneme in PHONEMES) + "$"
    ids = np.array([[settings["phoneme_id_map"][symbol][0] for symbol in spaced]])
    scales = [settings["inference"][key] for key in ("noise_scale", "length_scale", "noise_w")]
    feeds = {"input": ids, "input_lengths": np.array([ids.size]), "scales": np.array(scales, "f")}
    inputs = f"{in_a_file('input', ids)}, {{ name = 'scales', values = {scales} }}"
    return Trial(f"model = '{path}'\ninputs = [{inputs}]", session_on(path, feeds))


def kokoro() -> Trial:
    """Its style is a stand-in for a voice's, which is in no file of the model."""
    name = "onnx-community/Kokoro-82M-v1.0-ONNX"
    path = hf_hub_download(name, "onnx/model.onnx")
    symbols = json.loads(Path(hf_hub_download(name, "tokenizer.json")).read_text())
    ids = np.array([[0, *(symbols["model"]["vocab"][it] for it in PHONEMES), 0]])
    style = np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype("f")
    feeds = {"input_ids": ids, "style": style, "speed": np.ones(1, "f")}
    files = f"{in_a_file('input_ids', ids)}, {in_a_file('style', style)}"
    inputs = f"{files}, {{ name = 'speed', values = [1.0] }}"
    return Trial(f"model = '{path}'\ninputs = [{inputs}]", session_on(path, feeds))


def exported_decoder(suffix: str) -> tuple[Path, torch.Tensor, str]:
    """The file from the manual's recipe, a real prompt, and the profile."""
    path = FOLDER / f"distilgpt2{suffix}"
    if not path.exists():
        recipe = ROOT / "examples" / "llm" / "export.py"
        subprocess.run([sys.executable, recipe, "distilbert/distilgpt2", path], check=True)
    tokenizer = AutoTokenizer.from_pretrained("distilbert/distilgpt2")
    prompt = tokenizer(TEXT, return_tensors="pt").input_ids
    generate = f"{{ prompt = {prompt.numel()}, tokens = {NEW_TOKENS} }}"
    return path, prompt, f"model = '{path}'\ngenerate = {generate}"


def first_and_later(seconds: list[float]) -> list[float]:
    return [seconds[0], statistics.median(seconds[1:])]


def distilgpt2_in_pytorch(aligned: bool) -> Trial:
    """Against each call that transformers' own `generate` makes of the model."""
    _, prompt, profile = exported_decoder(".pt2")
    model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").eval()
    model.generation_config.eos_token_id = None
    if aligned:
        # The weights are mapped from their file, in which they begin at odd addresses.
        for weight in model.parameters():
            weight.data = weight.data.clone()
    stamps: list[float] = []
    model.register_forward_pre_hook(lambda *_: stamps.append(time.perf_counter()))
    model.register_forward_hook(lambda *_: stamps.append(time.perf_counter()))

    def run() -> list[float]:
        stamps.clear()
        mask = torch.ones_like(prompt)
        model.generate(prompt, attention_mask=mask, do_sample=False, max_new_tokens=NEW_TOKENS + 1)
        calls = zip(stamps[::2], stamps[1::2], strict=True)
        return first_and_later([end - start for start, end in calls])

    return Trial(profile, run)


def distilgpt2_in_onnx() -> Trial:
    path, prompt, profile = exported_decoder(".onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    caches = [it for it in session.get_inputs() if it.name.startswith("past")]

    def run() -> list[float]:
        tokens, seconds, length = prompt.numpy(), [], 0
        past = [np.zeros((1, it.shape[1], 0, it.shape[3]), "f") for it in caches]
        for _ in range(NEW_TOKENS + 1):
            positions, length = np.arange(length, length + tokens.size), length + tokens.size
            feeds = {it.name: tensor for it, tensor in zip(caches, past, strict=True)}
            feeds |= {"input_ids": tokens, "position_ids": positions[None]}
            feeds["attention_mask"] = np.ones((1, length), np.int64)
            start = time.perf_counter()
            logits, *past = session.run(None, feeds)
            seconds.append(time.perf_counter() - start)
            tokens = logits[:, -1:].argmax(-1)
        return first_and_later(seconds)

    return Trial(profile, run)


TRIALS: dict[str, Callable[[], Trial]] = {
    "minilm": lambda: minilm("model.onnx"),
    "minilm_quantised": lambda: minilm("model_quantized.onnx"),
    "piper": piper,
    "kokoro": kokoro,
    "distilgpt2_pt2": lambda: distilgpt2_in_pytorch(aligned=False),
    "distilgpt2_pt2_aligned": lambda: distilgpt2_in_pytorch(aligned=True),
    "distilgpt2_onnx": distilgpt2_in_onnx,
}


def by_the_harness(profile: str) -> dict[str, float]:
    """The median seconds of each part."""
    (FOLDER / "profiles.toml").write_text(f"[profile.m]\n{profile}\n")
    flags = ["--profiles", str(FOLDER / "profiles.toml"), "--out", str(FOLDER)]
    command = ["cargo", "test", "--quiet", "--test", "latency", "--", *flags]
    subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
    parts = json.loads((FOLDER / "report.json").read_text())["profiles"]
    return {part["name"]: part["total"]["latency_ns"]["p50"] / 1e9 for part in parts}


def by_the_plain_loop(plain: Plain) -> list[float]:
    plain()
    runs: list[list[float]] = []
    start = time.perf_counter()
    while len(runs) < 3 or time.perf_counter() - start < SECONDS_OF_PLAIN_RUNS:
        runs.append(plain())
    return [statistics.median(part) for part in zip(*runs, strict=True)]


def main() -> None:
    torch.set_num_threads(1)
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[1:] or TRIALS:
        trial = TRIALS[name]()
        rounds = [
            (by_the_harness(trial.profile), by_the_plain_loop(trial.plain)) for _ in range(ROUNDS)
        ]
        for index, part in enumerate(rounds[0][0]):
            ratios = sorted(ours[part] / plain[index] for ours, plain in rounds)
            milliseconds = 1e3 * statistics.median(plain[index] for _, plain in rounds)
            print(
                f"{name}{part[1:]}: plain {milliseconds:.1f} ms, reported / plain "
                f"{statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})",
                flush=True,
            )


if __name__ == "__main__":
    main()

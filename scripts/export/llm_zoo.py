"""Language models, by the manual's recipe, with the tokens of Python's greedy `generate`."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
import transformers
from saving import ROOT

RECIPE = ROOT / "examples" / "llm" / "export.py"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
STEPS = 24


def write(name: str, stem: Path, prompt: torch.Tensor) -> None:
    stem.parent.mkdir(parents=True, exist_ok=True)
    for suffix in (".pt2", ".onnx"):
        subprocess.run([sys.executable, RECIPE, name, stem.with_suffix(suffix)], check=True)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
    model.generation_config.eos_token_id = None
    tokens = model.generate(
        prompt, attention_mask=torch.ones_like(prompt), do_sample=False, max_new_tokens=STEPS
    )
    np.save(stem.with_suffix(".prompt.npy"), prompt.numpy())
    stem.with_suffix(".tokens.json").write_text(str(tokens[0].tolist()))


def tiny(folder: Path) -> None:
    # With weights as small as the usual, every token would follow from the last one alone.
    config = transformers.LlamaConfig(
        vocab_size=200,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        initializer_range=0.3,
    )
    transformers.LlamaForCausalLM(config).save_pretrained(folder / "tiny")
    write(str(folder / "tiny"), folder / "tiny", torch.randint(200, (1, 8)))


def smol(folder: Path) -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOL)
    prompt = tokenizer("A test that fails at random is worse than no test, because").input_ids
    write(SMOL, folder / "smol", torch.tensor([prompt]))


def both(folder: Path) -> None:
    tiny(folder)
    smol(folder)

"""Trace a model of net/ into encoder.pt."""

import importlib
import sys
import warnings

import torch

warnings.simplefilter("ignore")
torch.manual_seed(0)
model = importlib.import_module(f"net.{sys.argv[1]}").load(trained=True).eval()
ids = torch.ones(1, 64, dtype=torch.int64)
torch.jit.trace(model, (ids, ids.clone()), check_trace=False).save("encoder.pt")

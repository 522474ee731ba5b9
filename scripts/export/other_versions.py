"""Export the parity models with this PyTorch, into tests/end-to-end/other-versions/VERSION."""

import torch
from parity import EXPORTS, parity_examples, write_parity
from saving import ROOT

if __name__ == "__main__":
    torch.manual_seed(0)
    folder = ROOT / "tests" / "end-to-end" / "other-versions" / torch.__version__.split("+")[0]
    for name, (example, forms) in parity_examples().items():
        if exports := [form for form in forms if form in EXPORTS]:
            write_parity(example, exports, folder / name)

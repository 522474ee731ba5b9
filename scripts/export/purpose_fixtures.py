"""Models that return their own inputs, so that a test can see which values those were given."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import onnx_saving
import torch
from onnx import ModelProto, TensorProto, helper
from onnx_graphs import FLOAT, INT64, declare, graph, model, node, small
from saving import Example, save, shrink
from torch import Tensor, nn

STEPS = 24


class Tagger(nn.Module):
    """No input's name says what it is for."""

    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(300, 4)
        self.segments = nn.Embedding(1, 4)

    def forward(
        self, words: Tensor, segments: Tensor, seen: Tensor, hidden: Tensor, counts: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]:
        x = self.segments(segments) + self.words(words.flatten()).view(2, -1, 4)
        scores = x @ x.transpose(1, 2) + (1.0 - seen[:, None, :].float()) * -1e4
        scores = scores.masked_fill(hidden[:, None, :], -1e4)
        within = torch.arange(x.shape[1])[None, :] < counts[:, None]
        tagged = scores.softmax(-1) @ x * within[..., None]
        return words + 0, segments + 0, seen + 0, hidden.long(), counts + 0, tagged


class Padded(nn.Module):
    """In PyTorch's own attention, true hides a position."""

    def __init__(self) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(4, 1, batch_first=True)

    def forward(self, x: Tensor, padding_mask: Tensor) -> tuple[Tensor, Tensor]:
        return padding_mask.long(), self.attention(x, x, x, key_padding_mask=padding_mask)[0]


class Packed(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.rnn = nn.GRU(4, 4, batch_first=True)

    def forward(self, x: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
        packed = nn.utils.rnn.pack_padded_sequence(x, counts, True, enforce_sorted=False)
        return counts + 0, nn.utils.rnn.pad_packed_sequence(self.rnn(packed)[0], True)[0]


class Voice(nn.Module):
    """It draws its own number of frames, and `stretch` multiplies that."""

    def __init__(self) -> None:
        super().__init__()
        self.decoder = nn.Linear(4, 4)

    def forward(self, x: Tensor, stretch: Tensor) -> Tensor:
        frames = (torch.rand(1) * 1000 + 10) * stretch[0]
        return self.decoder(x.repeat(int(frames.item()), 1))


def voice() -> ModelProto:
    """The same, with its weight in another file."""
    nodes = [
        node("RandomUniform", "", "drawn", "/draw", shape=[1], low=10.0, high=1010.0),
        node("Mul", "drawn,stretch", "stretched", "/stretch"),
        node("Cast", "stretched", "frames", "/round", to=INT64),
        node("Concat", "frames,one", "repeats", "/repeats", axis=0),
        node("Tile", "x,repeats", "long", "/repeat"),
        node("MatMul", "long,decoder.weight", "y", "/decoder/MatMul"),
    ]
    nodes[0].ClearField("input")
    weights = {"one": np.array([1]), "decoder.weight": small(4, 4)}
    main = graph(nodes, {"x": [1, 4], "stretch": [1]}, weights, ["y"])
    stored = main.initializer[1]
    stored.ClearField("raw_data")
    stored.data_location = TensorProto.EXTERNAL
    stored.external_data.add(key="location", value="voice.data")
    return model(main)


def classifier(labels: list[str], weight: float) -> ModelProto:
    """It returns a label and a map of probabilities, as one from scikit-learn does."""
    scoring: dict[str, Any] = {
        "classlabels_strings": labels,
        "coefficients": [weight, 0.0, 0.0, 0.0],
    }
    nodes = [
        node("ai.onnx.ml:LinearClassifier", "x", "label,scores", intercepts=[9.0, 0.0], **scoring),
        node("ai.onnx.ml:ZipMap", "scores", "by_label", classlabels_strings=labels),
    ]
    scores = helper.make_map_type_proto(
        TensorProto.STRING, helper.make_tensor_type_proto(FLOAT, [])
    )
    outputs = [
        declare("label", TensorProto.STRING, [1]),
        helper.make_value_info("by_label", helper.make_sequence_type_proto(scores)),
    ]
    proto = model(helper.make_graph(nodes, "graph", [declare("x", FLOAT, [1, 2])], outputs))
    proto.opset_import.append(helper.make_opsetid("ai.onnx.ml", 1))
    return proto


def decoder_with_a_symbolic_head_size() -> ModelProto:
    """Its inputs have the names and the symbols that onnxruntime-genai gives them."""
    past = "past_key_values.0.key,past_key_values.0.value"
    nodes = [
        node("Gather", "table,input_ids", "x", "/embed/Gather"),
        node("MatMul", "x,qkv", "packed", "/attention/qkv/MatMul"),
        node("ReduceSum", "attention_mask,one", "counts", "/count", keepdims=0),
        node("Sub", "counts,one", "last64", "/last"),
        node("Cast", "last64", "last", "/last32", to=TensorProto.INT32),
        node("ReduceMax", "counts", "all64", "/all", keepdims=0),
        node("Cast", "all64", "all", "/all32", to=TensorProto.INT32),
        node(
            "com.microsoft:GroupQueryAttention",
            f"packed,,,{past},last,all",
            "mixed,present.0.key,present.0.value",
            "/attention/GroupQueryAttention",
            num_heads=2,
            kv_num_heads=1,
        ),
        node("MatMul", "mixed,head", "logits", "/lm_head/MatMul"),
    ]
    weights = {
        "table": small(10, 8),
        "qkv": small(8, 4 * 16),
        "head": small(2 * 16, 10),
        "one": np.array([1]),
    }
    cache = ["batch_size", 1, "past_sequence_length", "kv_cache_dim"]
    outputs = ["logits", "present.0.key", "present.0.value"]
    main = graph(nodes, dict.fromkeys(past.split(","), cache), weights, outputs)
    main.input.append(declare("input_ids", INT64, ["batch_size", "sequence_length"]))
    main.input.append(declare("attention_mask", INT64, ["batch_size", "total_sequence_length"]))
    return model(main)


def main(folder: Path) -> None:
    torch.manual_seed(0)
    folder.mkdir(parents=True, exist_ok=True)
    zeros = [torch.zeros(2, STEPS, dtype=torch.int64) for _ in range(4)]
    counts = torch.tensor([STEPS, STEPS])
    tagger = Example(Tagger(), (*zeros[:3], zeros[3].bool(), counts))
    for form in ("exported", "decomposed", "scripted"):
        shrink(save(tagger, form, folder / "tagger"))
    for file in onnx_saving.both_exporters(tagger, folder / "tagger"):
        onnx_saving.tidy(file)

    padded = Example(Padded(), (torch.zeros(2, STEPS, 4), zeros[0].bool()))
    shrink(save(padded, "exported", folder / "padded"))
    for file in onnx_saving.both_exporters(padded, folder / "padded"):
        onnx_saving.tidy(file)

    packed = Example(Packed(), (torch.zeros(2, STEPS, 4), counts))
    shrink(save(packed, "traced", folder / "packed"))
    onnx_saving.export(packed, folder / "packed.legacy.onnx")
    shrink(save(Example(Voice()), "scripted", folder / "voice"))
    (folder / "voice.data").write_bytes(small(4, 4).tobytes())
    graphs = {
        "voice": voice(),
        "classifier": classifier(["no", "yes"], 1.0),
        "classifier_retrained": classifier(["no", "yes"], 2.0),
        "classifier_relabelled": classifier(["no", "yet"], 1.0),
        "symbolic_head_size": decoder_with_a_symbolic_head_size(),
    }
    for name, proto in graphs.items():
        (folder / f"{name}.onnx").write_bytes(proto.SerializeToString())

"""ONNX graphs that no exporter at hand would write."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.inliner
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

FLOAT, INT64, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL
declare = helper.make_tensor_value_info


def node(op: str, inputs: str, outputs: str, name: str = "", **attributes: Any) -> NodeProto:
    domain, _, op = op.rpartition(":")
    return helper.make_node(
        op, inputs.split(","), outputs.split(","), name, domain=domain, **attributes
    )


def graph(
    nodes: list[NodeProto],
    inputs: dict[str, list[Any]],
    weights: dict[str, np.ndarray] | None = None,
    outputs: list[str] | None = None,
) -> GraphProto:
    """Its inputs and outputs are floats. Each node's first result is an output by default."""
    return helper.make_graph(
        nodes,
        "graph",
        [declare(name, FLOAT, shape) for name, shape in inputs.items()],
        [declare(name, FLOAT, None) for name in outputs or [it.output[0] for it in nodes]],
        [numpy_helper.from_array(array, name) for name, array in (weights or {}).items()],
    )


def model(main: GraphProto, opset: int = 17) -> ModelProto:
    opsets = [("", opset), ("com.microsoft", 1), ("acme", 1)]
    imports = [helper.make_opsetid(*it) for it in opsets]
    return helper.make_model(main, opset_imports=imports, ir_version=9)


def small(*shape: int) -> np.ndarray:
    return np.full(shape, 0.01, np.float32)


def operators() -> ModelProto:
    """One named node for each formula. `x` is 2 sequences of 5 tokens of width 32."""
    ms = "com.microsoft:"
    nodes = [
        node(ms + "Attention", "x,qkv,qkv_bias", "a", "attention", num_heads=2),
        node(ms + "MultiHeadAttention", "x,memory,memory", "b", "cross", num_heads=2),
        node(
            ms + "GroupQueryAttention",
            "x,shared,shared,,,last,length",
            "c,keys,values",
            "grouped",
            num_heads=2,
            kv_num_heads=1,
        ),
        node("Attention", "x,memory,memory", "d", "standard", q_num_heads=2, kv_num_heads=2),
        node(ms + "MatMulNBits", "x,packed,scales", "e", "nbits", K=32, N=8, bits=4, block_size=32),
        node(ms + "FusedMatMul", "x,x", "f", "transposed", transA=1),
        node("Gemm", "matrix,matrix", "g", "gemm", transA=1),
        node("Einsum", "x,memory", "h", "einsum", equation="...qd,...kd->...qk"),
        node("LSTM", "x,w,r", "i", "lstm", hidden_size=3),
        node("ConvTranspose", "x,filters", "j", "deconv", strides=[2]),
        node(ms + "DynamicQuantizeMatMul", "x,bytes,one", "k", "dynamic"),
        node(ms + "QAttention", "whole,qkv_bytes,qkv_bias,one,one", "l", "quantised", num_heads=2),
    ]
    weights = {
        "qkv": small(32, 96),
        "qkv_bias": small(96),
        "qkv_bytes": np.ones((32, 96), np.uint8),
        "last": np.array([4, 4], np.int32),
        "length": np.array(5, np.int32),
        "packed": np.ones((8, 1, 16), np.uint8),
        "scales": small(8),
        "w": small(1, 12, 32),
        "r": small(1, 12, 3),
        "filters": small(5, 4, 3),
        "bytes": np.ones((32, 6), np.uint8),
        "one": np.array(0.01, np.float32),
    }
    inputs = {"x": [2, 5, 32], "memory": [2, 7, 32], "shared": [2, 5, 16], "matrix": [3, 4]}
    main = graph(nodes, inputs, weights)
    main.input.append(declare("whole", TensorProto.UINT8, [2, 5, 32]))
    return model(main, opset=23)


def control_flow() -> ModelProto:
    """A loop of `trips` steps with a product in each, and then one of two branches."""
    body = helper.make_graph(
        [node("MatMul", "a,w", "b", "rnn/cell/MatMul"), node("Identity", "more", "again")],
        "body",
        [declare("step", INT64, []), declare("more", BOOL, []), declare("a", FLOAT, [64, 64])],
        [declare("again", BOOL, []), declare("b", FLOAT, [64, 64])],
    )
    branches = {
        f"{name}_branch": graph([node("MatMul", "state,w", "z", f"{name}/MatMul")], {})
        for name in ("then", "else")
    }
    nodes = [
        node("Loop", "trips,,x", "state", "rnn/Loop", body=body),
        node("If", "flag", "y", "If", **branches),
    ]
    main = graph(nodes, {"x": [64, 64]}, {"w": small(64, 64)}, ["y"])
    main.input.extend([declare("trips", INT64, []), declare("flag", BOOL, [])])
    return model(main)


def unnamed() -> ModelProto:
    nodes = [
        helper.make_node("Constant", [], ["w"], value=numpy_helper.from_array(small(4, 6))),
        node("Gemm", "x,w", "a"),
        node("Relu", "a", "b"),
        node("Gemm", "b,b", "c", transA=1),
    ]
    return model(graph(nodes, {"x": ["batch", 4]}, outputs=["c"]))


def with_function() -> ModelProto:
    """Its weight is in a `Constant` node of the function."""
    weight = helper.make_node("Constant", [], ["w"], value=numpy_helper.from_array(small(4, 6)))
    body = [weight, node("MatMul", "a,w", "b", "product")]
    proto = model(graph([node("acme:Dense", "x", "y", "dense")], {"x": [1, 4]}))
    opsets = [helper.make_opsetid("", 17)]
    proto.functions.append(helper.make_function("acme", "Dense", ["a"], ["b"], body, opsets))
    return proto


def with_data_at(location: str) -> ModelProto:
    main = graph([node("MatMul", "x,w", "y", "product")], {"x": [1, 4]}, {"w": small(4, 4)})
    onnx.external_data_helper.set_external_data(main.initializer[0], location, 0, 64)
    main.initializer[0].ClearField("raw_data")
    return model(main)


def empty_optional() -> ModelProto:
    tensor = helper.make_tensor_type_proto(FLOAT, [2])
    nothing = helper.make_node("Optional", [], ["nothing"], type=tensor)
    main = graph([node("Relu", "x", "y"), nothing], {"x": [2]}, outputs=["y"])
    main.output.append(helper.make_value_info("nothing", helper.make_optional_type_proto(tensor)))
    return model(main)


def write(folder: Path) -> None:
    square = {"x": [2, 2]}
    inverts = [node("MatMul", "x,x", "a", "square"), node("com.microsoft:Inverse", "a", "b", "inv")]
    models = {
        "operators": operators(),
        "control_flow": control_flow(),
        "unnamed": unnamed(),
        "empty_optional": empty_optional(),
        "function": with_function(),
        "function_inlined": onnx.inliner.inline_local_functions(with_function()),
        "inverts": model(graph(inverts, square)),
        "identity": model(graph([node("Identity", "x", "y")], {"x": [2, 3]})),
        "newer_opset": model(graph([node("Relu", "x", "y")], square), opset=99),
        "custom_op": model(graph([node("acme:Double", "x", "y")], square)),
        "data_beside": with_data_at("data"),
        "data_above": with_data_at("../data"),
    }
    for name, proto in models.items():
        (folder / f"{name}.onnx").write_bytes(proto.SerializeToString())

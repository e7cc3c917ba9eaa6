"""The recognizer as an ONNX graph.

It is written node by node because PyTorch's exporter unrolls the decoder to the longest possible word.
Sequences are laid out [steps, N, width], as ONNX's LSTM wants them.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from onnx import GraphProto, TensorProto, helper
from torch import Tensor, nn

from strcr.charset import END, PAD, START
from strcr.errors import StrcrError
from strcr.model.backbone import Block
from strcr.model.decoder import Decoder
from strcr.model.ink import light_on_dark
from strcr.model.onnx_builder import Graph, Symbol
from strcr.model.rectifier import Rectifier
from strcr.model.sequence import BiLSTM
from strcr.model.trba import TRBA

OPSET = 17
FLOAT, INTEGER, FLAG = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL
_declare = helper.make_tensor_value_info


def build_graph(model: TRBA) -> GraphProto:
    op = Graph(itertools.count())
    images = op("Transpose", op("Cast", "images", to=FLOAT), perm=[0, 3, 1, 2])
    if model.architecture.normalisation == "ink":
        images = _traced(op, functools.partial(light_on_dark, size=model.architecture.image_size), images)
    else:
        images = op("Sub", op("Div", images, 127.5), 1.0)
    if model.rectifier:
        images = _rectify(op, model.rectifier, images)
    features = op("ReduceMean", _layer(op, model.backbone.layers, images), axes=[2], keepdims=0)
    columns = _layer(op, model.sequence, op("Transpose", features, perm=[2, 0, 1]))
    tokens, probabilities = _decode(op, model.decoder, columns, model.architecture.max_length + 1)
    return op.finish(
        "strcr",
        [_declare("images", TensorProto.UINT8, ["N", *model.architecture.image_size, 3])],
        (tokens, _declare("tokens", INTEGER, ["N", "steps"])),
        (probabilities, _declare("probabilities", FLOAT, ["N", "steps"])),
        (op("ReduceProd", probabilities, axes=[1], keepdims=0), _declare("confidence", FLOAT, ["N"])),
    )


def _layer(op: Graph, layer: nn.Module, x: str) -> str:
    match layer:
        case nn.Sequential():
            for child in layer:
                x = _layer(op, child, x)
            return x
        case Block():
            return op("Relu", op("Add", _layer(op, layer.body, x), _layer(op, layer.shortcut, x)))
        case BiLSTM():
            both = _lstm(op, layer.lstm, ["_l0", "_l0_reverse"], x, direction="bidirectional")[0]
            return _layer(
                op, layer.linear, op("Reshape", op("Transpose", both, perm=[0, 2, 1, 3]), [0, 0, -1])
            )
        case nn.Conv2d(bias=None):
            return op("Conv", x, layer.weight, **_window(layer))
        case nn.BatchNorm2d():
            statistics = layer.running_mean, layer.running_var
            return op("BatchNormalization", x, layer.weight, layer.bias, *statistics, epsilon=layer.eps)
        case nn.MaxPool2d():
            return op("MaxPool", x, **_window(layer))
        case nn.AvgPool2d():
            return op("AveragePool", x, **_window(layer))
        case nn.AdaptiveAvgPool2d(output_size=1):
            return op("GlobalAveragePool", x)
        case nn.Linear():
            product = op("MatMul", x, layer.weight.T)
            return product if layer.bias is None else op("Add", product, layer.bias)
        case nn.ReLU():
            return op("Relu", x)
        case nn.Flatten():
            return op("Flatten", x)
        case nn.Identity():
            return x
    raise StrcrError(f"Cannot export the layer {layer}. Add it to {__name__}.")


def _traced(op: Graph, function: Callable[[Any], Any], x: str) -> str:
    return str(function(Symbol(op, x)).name)


def _window(layer: nn.Conv2d | nn.MaxPool2d | nn.AvgPool2d) -> dict[str, list[int]]:
    sizes = layer.kernel_size, layer.stride, layer.padding
    kernel, stride, padding = (np.broadcast_to(size, 2).tolist() for size in sizes)
    return {"kernel_shape": kernel, "strides": stride, "pads": 2 * padding}


def _lstm(
    op: Graph, lstm: nn.LSTM | nn.LSTMCell, suffixes: list[str], x: str, *start: str, **attributes: Any
) -> list[str]:
    """The states of all steps, the last state and the last memory. There is a suffix for each direction."""

    def gates(name: str) -> Tensor:
        admit, forget, candidate, emit = torch.stack([getattr(lstm, name + s) for s in suffixes]).chunk(4, 1)
        return torch.cat([admit, emit, forget, candidate], 1)

    weights = gates("weight_ih"), gates("weight_hh"), torch.cat([gates("bias_ih"), gates("bias_hh")], 1)
    return op.several(3, "LSTM", x, *weights, "", *start, hidden_size=lstm.hidden_size, **attributes)


def _rectify(op: Graph, rectifier: Rectifier, images: str) -> str:
    parts = []
    if rectifier.start == "ink":
        parts.append(op("Squeeze", _traced(op, rectifier.around_ink, images), [1]))
    if rectifier.features and rectifier.points:
        learnt = _layer(op, rectifier.points, _layer(op, rectifier.features, images))
        parts.append(op("Reshape", learnt, [0, -1, 2]))
    coordinates = op("Transpose", op("Sum", *parts), perm=[0, 2, 1])
    grid = op("Transpose", op("MatMul", coordinates, rectifier.spline.T), perm=[0, 2, 1])
    grid = op("Reshape", grid, [0, *rectifier.size, 2])
    return op("GridSample", images, grid, padding_mode="border", align_corners=1)


def _decode(op: Graph, decoder: Decoder, columns: str, max_steps: int) -> list[str]:
    """Tokens and their probabilities as [N, steps]. The loop stops once every word has ended."""
    first = op("Gather", columns, [0])
    blank = op("ConstantOfShape", op("Shape", first))
    start, ended = (op("Expand", value, op("Shape", first, end=2)) for value in (START, False))
    body = _step(Graph(op.numbers), decoder, columns, _layer(op, decoder.key, columns))
    *_, tokens, probabilities = op.several(6, "Loop", max_steps, True, blank, blank, start, ended, body=body)
    return [op("Transpose", op("Squeeze", steps, [1])) for steps in (tokens, probabilities)]


def _step(op: Graph, decoder: Decoder, columns: str, keys: str) -> GraphProto:
    energy = op("Tanh", op("Add", keys, _layer(op, decoder.query, "state")))
    attention = op("Softmax", _layer(op, decoder.score, energy), axis=0)
    glimpse = op("ReduceSum", op("Mul", attention, columns), [0])
    given = op("Concat", glimpse, op("Gather", decoder.embedding.weight, "token"), axis=2)
    _, state, memory = _lstm(op, decoder.cell, [""], given, "state", "memory")
    logits = _layer(op, decoder.classifier, state)
    token = op("ArgMax", logits, axis=2, keepdims=0)
    probability = op("ReduceMax", op("Softmax", logits, axis=2), axes=[2], keepdims=0)
    ended = op("Or", "ended", op("Equal", token, END))
    going = op("Less", op("ReduceMin", op("Cast", ended, to=FLOAT), keepdims=0), 1.0)
    row: list[int | str] = [1, "N"]
    wide = [*row, decoder.cell.hidden_size]
    carried = [("going", FLAG, []), ("state", FLOAT, wide), ("memory", FLOAT, wide)]
    carried += [("token", INTEGER, row), ("ended", FLAG, row)]
    following = [_declare(f"next_{name}", kind, shape) for name, kind, shape in carried]
    return op.finish(
        "step",
        [_declare("step", INTEGER, []), *itertools.starmap(_declare, carried)],
        *zip([going, state, memory, token, ended], following, strict=True),
        (op("Where", "ended", PAD, token), _declare("step_token", INTEGER, row)),
        (op("Where", "ended", 1.0, probability), _declare("step_probability", FLOAT, row)),
    )

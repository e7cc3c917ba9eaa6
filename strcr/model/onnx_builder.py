"""Writing ONNX nodes as calls, and as arithmetic."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

FAR = 2**31  # past the end of any axis


class Graph:
    """Values are known by their names. An input that is not a name becomes a constant."""

    def __init__(self, numbers: Iterator[int]) -> None:
        self.numbers = numbers  # shared with the loop's body, since no name may be in both
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def __call__(self, operator: str, *inputs: object, **attributes: Any) -> str:
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(self, count: int, operator: str, *inputs: object, **attributes: Any) -> list[str]:
        outputs = [f"{operator}_{next(self.numbers)}" for _ in range(count)]
        self._nodes.append(helper.make_node(operator, list(map(self._name, inputs)), outputs, **attributes))
        return outputs

    def finish(
        self, name: str, inputs: list[ValueInfoProto], *outputs: tuple[str, ValueInfoProto]
    ) -> GraphProto:
        named = [helper.make_node("Identity", [value], [output.name]) for value, output in outputs]
        declared = [output for _, output in outputs]
        return helper.make_graph(self._nodes + named, name, inputs, declared, self._constants)

    def _name(self, value: object) -> str:
        if isinstance(value, str | Symbol):
            return value if isinstance(value, str) else value.name
        array = torch.as_tensor(value).detach().cpu().numpy()
        self._constants.append(numpy_helper.from_array(array, f"constant_{next(self.numbers)}"))
        return self._constants[-1].name


@dataclass(frozen=True)
class Symbol:
    """A float value of a graph with some of a tensor's methods, so that PyTorch code can write its nodes."""

    graph: Graph
    name: str

    def _node(self, operator: str, *others: object, **attributes: Any) -> "Symbol":
        operands = (float(other) if isinstance(other, int) else other for other in others)
        return Symbol(self.graph, self.graph(operator, self, *operands, **attributes))

    __add__, __sub__ = functools.partialmethod(_node, "Add"), functools.partialmethod(_node, "Sub")
    __mul__, __truediv__ = functools.partialmethod(_node, "Mul"), functools.partialmethod(_node, "Div")
    abs, sqrt = functools.partialmethod(_node, "Abs"), functools.partialmethod(_node, "Sqrt")
    sign, clamp = functools.partialmethod(_node, "Sign"), functools.partialmethod(_node, "Clip")

    def mean(self, axes: tuple[int, ...], keepdim: bool) -> "Symbol":
        return self._node("ReduceMean", axes=axes, keepdims=keepdim)

    def __getitem__(self, parts: tuple[slice, ...]) -> "Symbol":
        return self._node("Slice", [part.start or 0 for part in parts], [part.stop or FAR for part in parts])

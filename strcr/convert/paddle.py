"""PP-OCRv6 small from the ONNX file that PaddleOCR publishes."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
import yaml
from torch import Tensor, nn

from strcr.charset import FIRST_CHARACTER, PAD
from strcr.config import Architecture
from strcr.errors import StrcrError
from strcr.model.kinds import blank_network
from strcr.model.network import Network
from strcr.published import CHARACTERS_FILE

Layer = tuple[Tensor, Tensor]  # weight and bias, in PyTorch's shapes
TOLERANCE = 0.02  # between log-probabilities


@torch.no_grad()
def convert_paddle(path: Path) -> Network:
    """Checked against ONNX Runtime. A class that is not a printable character is left out."""
    try:
        model = onnx.load(path, "protobuf", load_external_data=False)
        layers = _layers(model.graph)
    except Exception as error:  # protobuf's and ONNX's exceptions share no narrower base
        raise _unfit(path, f"its graph cannot be read ({error})") from None
    _check_encoder(path, layers[:-1])

    their_classes = {character: place for place, character in enumerate(_characters(path, model), 1)}
    if (needed := max(their_classes.values()) + 1) != (found := len(layers[-1][1])):
        raise _unfit(path, f"it has {found} classes, but its characters need {needed}")
    charset = "".join(each for each in their_classes if len(each) == 1 and each.isprintable())
    rows = torch.tensor([0] * FIRST_CHARACTER + [their_classes[character] for character in charset])
    layers[-1] = layers[-1][0][rows], layers[-1][1][rows]

    network = _blank_ppocr(charset)
    for (weight, bias), (their_weight, their_bias) in zip(_own_layers(network), layers, strict=True):
        weight.copy_(their_weight)
        bias.copy_(their_bias)
    _check_against_runtime(path, network, rows)
    return network


def _blank_ppocr(charset: str) -> Network:
    return blank_network(
        Architecture(
            network="ppocr",
            charset=charset,
            max_length=200,
            image_size=(48, 320),
            keep_shape=True,
            turn_tall=True,
            turn_over=True,
        )
    )


def _own_layers(network: Network) -> list[Layer]:
    """The network declares its layers in the order in which the published graph runs them."""
    kinds = (nn.Conv2d, nn.Linear, nn.LayerNorm)
    return [(m.weight, m.bias) for m in network.modules() if isinstance(m, kinds) and m.bias is not None]


def _layers(graph: onnx.GraphProto) -> list[Layer]:
    """Each product with a stored tensor starts a layer. The sums and BatchNorm after it are folded in."""

    def as_tensor(stored: onnx.TensorProto) -> Tensor:
        return torch.tensor(onnx.numpy_helper.to_array(stored))

    constants = {stored.name: as_tensor(stored) for stored in graph.initializer}
    layers: list[Layer] = []
    for node in graph.node:
        attributes = {attribute.name: attribute for attribute in node.attribute}
        stored = [constants[name] for name in node.input if name in constants]
        if node.op_type == "Constant" and "value" in attributes:
            constants[node.output[0]] = as_tensor(attributes["value"].t)
        elif node.op_type == "Identity" and stored:
            constants[node.output[0]] = stored[0]
        elif not stored or stored[0].numel() == 1:  # a lone number belongs to a formula, such as GELU
            continue
        elif node.op_type in ("Conv", "MatMul", "Mul"):  # the last is LayerNorm's scale
            weight = stored[0].mT if node.op_type == "MatMul" else stored[0]
            layers.append((weight, stored[1] if stored[1:] else torch.zeros(len(weight))))
        elif node.op_type == "Add":
            weight, bias = layers[-1]
            layers[-1] = weight, bias + stored[0].flatten()
        elif node.op_type == "BatchNormalization":
            scale, shift, mean, variance = stored
            epsilon = attributes["epsilon"].f if "epsilon" in attributes else 1e-5
            layers[-1] = nn.utils.fuse_conv_bn_weights(*layers[-1], mean, variance, epsilon, scale, shift)
    return layers


def _check_encoder(path: Path, layers: list[Layer]) -> None:
    wanted = _own_layers(_blank_ppocr(" "))[:-1]
    if [weight.shape for weight, _ in layers] != [weight.shape for weight, _ in wanted]:
        raise _unfit(path, "its layers are those of another network")


def _characters(path: Path, model: onnx.ModelProto) -> list[str]:
    """Those of the classes after the blank. PaddleOCR lists all but the last, which is the space."""
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    if "character" in metadata:
        return [*metadata["character"].removesuffix("\n").split("\n"), " "]
    beside = path.with_name(CHARACTERS_FILE)
    try:
        # The base loader takes every value as text, so that 1 and = stay characters.
        loader: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
        return [*map(str, yaml.load(beside.read_bytes(), loader)["PostProcess"]["character_dict"]), " "]
    except (OSError, yaml.YAMLError, KeyError, TypeError):
        raise StrcrError(
            f"{path} does not list its characters. Put the {CHARACTERS_FILE} that was published with it, "
            f"which has them under PostProcess: character_dict, at {beside}."
        ) from None


def _check_against_runtime(path: Path, network: Network, rows: Tensor) -> None:
    """Equal shapes do not prove an equal graph. `rows` has their class for each of ours."""
    coarse = torch.rand(2, 3, 6, 16, generator=torch.Generator().manual_seed(0))
    crops = 255 * nn.functional.interpolate(coarse, scale_factor=8, mode="bilinear")
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1  # its errors are raised too
    try:
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        output = session.run(None, {session.get_inputs()[0].name: (crops.flip(1) / 127.5 - 1).numpy()})[0]
        theirs = torch.from_numpy(np.asarray(output))[..., rows]
    except Exception as error:
        raise _unfit(path, f"ONNX Runtime cannot run it ({error})") from None
    ours = network.classify(network.encode(crops)).softmax(2)
    emitted = [PAD, *range(FIRST_CHARACTER, len(rows))]
    ours, theirs = (each[..., emitted].clamp(min=1e-12).log().log_softmax(2) for each in (ours, theirs))
    if ours.shape != theirs.shape or not torch.allclose(ours, theirs, rtol=0, atol=TOLERANCE):
        raise _unfit(path, "ONNX Runtime computes something else from the same weights")


def _unfit(path: Path, reason: str) -> StrcrError:
    return StrcrError(
        f"{path} is not PaddleOCR's recognizer PP-OCRv6 small: {' '.join(reason.split())}. "
        "An export of strcr's only reads; for anything else, name its run."
    )

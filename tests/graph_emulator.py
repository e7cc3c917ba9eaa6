"""CUDA graphs on a CPU, under PyTorch's own `make_graphed_callables`.

As on a GPU, a replay runs no Python of the model: it repeats the recorded operations on the same memory.
"""

import contextlib
from collections import Counter
from unittest import mock

import numpy as np
import torch
from tiny import CPU, lively_model, pixels
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from strcr.data.batches import Batch
from strcr.hardware import Hardware
from strcr.training.learner import Learner

FIXED = Hardware(CPU.device, bf16=False, fixed_shapes=True)
READS_ON_THE_HOST = ("_local_scalar_dense", "is_nonzero", "equal", "nonzero", "masked_select", "_ctc_loss")


class EmulatedGraph(TorchDispatchMode):
    replays = 0

    def __init__(self):
        super().__init__()
        self._tape = []

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        if operation.overloadpacket.__name__ in (*READS_ON_THE_HOST, "lift_fresh"):
            raise RuntimeError(f"{operation} is not permitted while a stream is capturing")
        inputs = _aliases((arguments, options or {}))
        result = operation(*arguments, **(options or {}))
        if not (operation.is_view or torch.Tag.inplace_view in operation.tags):
            self._tape.append((operation, inputs, tree_leaves(_aliases(result))))
        return result

    def replay(self):
        EmulatedGraph.replays += 1
        with torch.no_grad():
            for operation, (arguments, options), outputs in self._tape:
                for output, fresh in zip(outputs, tree_leaves(operation(*arguments, **options)), strict=True):
                    if torch.is_tensor(output) and output.data_ptr() != fresh.data_ptr():
                        output.data.copy_(fresh)


def _aliases(tree):
    return tree_map_only(torch.Tensor, torch.Tensor.detach, tree)


@contextlib.contextmanager
def emulated_graphs():
    """Hardware with fixed shapes then records its steps, though it is a CPU."""
    # Each its own function, since PyTorch's compiler tells them apart by identity.
    idle = {
        name: lambda *_, **__: contextlib.nullcontext()
        for name in ("synchronize", "Stream", "stream", "current_stream", "device")
    }
    with (
        mock.patch.multiple(torch.cuda, CUDAGraph=EmulatedGraph, graph=lambda graph, **_: graph, **idle),
        mock.patch("torch.cuda.graphs.graph_pool_handle", lambda: None),
        mock.patch.object(Hardware, "has_graphs", property(lambda hardware: hardware.fixed_shapes)),
        torch.backends.mkldnn.flags(enabled=False),  # its LSTM keeps a workspace that cannot be copied
    ):
        yield


def fixed_steps(config, ranks=None):
    """The terms of three steps on other words, taken as on a GPU, and the models after them."""
    learner, terms = Learner(config, FIXED, lively_model(), ranks), []
    for step, labels in enumerate([["a", "bc"], ["abcab", "c"], ["a b", "cc"]]):
        images = pixels(4, step + 9 * learner.ranks.rank)
        batch = Batch(images, np.full(4, 3, np.float32), learner.online.charset.encode(labels * 2), Counter())
        terms.append(learner.step(step, batch, batch if config.consistency else None))
    return terms, [model.state_dict() for model in learner.models.values()]

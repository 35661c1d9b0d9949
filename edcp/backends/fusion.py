"""Rewriting a model for inference: frozen BatchNorm layers, residual sums and ReLUs go into its convolutions."""

import copy
import operator
from collections.abc import Collection
from typing import TypeGuard

import torch
from torch import Tensor, fx, nn

from edcp.backends.kernels import FusedConvolution
from edcp.backends.mending import is_instance_norm
from edcp.backends.norms import FusedInstanceNorm

BatchNorm = nn.modules.batchnorm._BatchNorm
CONVOLUTIONS = (nn.Conv2d, nn.Conv3d, nn.ConvTranspose2d, nn.ConvTranspose3d)
BATCH_NORMS = (nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm)
IDLE = (nn.Identity, nn.Dropout, nn.Dropout2d, nn.Dropout3d)  # in evaluation, these return their input
RELUS = ("relu", "relu_", torch.relu, torch.relu_, nn.functional.relu)


def fuse(
    traced: fx.GraphModule, live: Collection[nn.Module], precise: Collection[nn.Module], dtype: torch.dtype
) -> fx.GraphModule:
    """A copy that still calls the `live` layers, and computes in `dtype` but for the `precise` convolutions."""
    model = fx.GraphModule(traced, copy.deepcopy(traced.graph))

    def sole_producer(node: fx.Node, source: object) -> FusedConvolution | None:
        """The convolution at `source`, if nothing but `node` needs its output and no ReLU is in it yet."""
        conv = called_layer(source)
        alone = isinstance(source, fx.Node) and list(source.users) == [node]
        return conv if alone and isinstance(conv, FusedConvolution) and not conv.relu else None

    def producers(node: fx.Node, source: object) -> list[FusedConvolution]:
        """The same, or else all the convolutions that `source` joins, if it joins nothing else."""
        if isinstance(source, fx.Node) and source.target is torch.cat and list(source.users) == [node]:
            convs = [sole_producer(source, part) for part in source.all_input_nodes]
        else:
            convs = [sole_producer(node, source)]
        return list(filter(None, convs)) if all(convs) else []

    def sole_consumer(node: fx.Node) -> FusedConvolution | None:
        """The convolution that comes next, if nothing else needs the output of `node`."""
        conv = called_layer(node.next)
        alone = list(node.users) == [node.next]
        return conv if alone and isinstance(conv, FusedConvolution) and conv.can_absorb_before() else None

    def bypass(node: fx.Node, source: object) -> None:
        assert isinstance(source, fx.Node)
        node.replace_all_uses_with(source)
        model.graph.erase_node(node)

    for node in model.graph.nodes:
        if type(called_layer(node)) in IDLE:
            bypass(node, node.all_input_nodes[0])
        elif (plain := plain_convolution(node)) and plain not in live:
            node.target = f"fused_{node.name}"
            model.add_module(node.target, FusedConvolution(plain, torch.float32 if plain in precise else dtype, dtype))
        elif is_instance_norm(norm := called_layer(node)):
            node.target = f"fused_{node.name}"
            spare = sole_producer(node, node.all_input_nodes[0]) is not None
            model.add_module(node.target, FusedInstanceNorm(norm, dtype, norm in live, spare))
    for node in list(model.graph.nodes):
        source, called = next(iter(node.args), None), called_layer(node)
        if is_batch_norm(called) and called not in live:
            if (conv := sole_producer(node, source)) and len(node.all_input_nodes[0].args) == 1:
                conv.absorb_after(*_scale_and_shift(called))
                bypass(node, source)
            elif conv := sole_consumer(node):
                conv.absorb_before(*_scale_and_shift(called))
                bypass(node, source)
        elif is_relu(node):
            if convs := producers(node, source):
                for conv in convs:
                    conv.relu = True
                bypass(node, source)
        elif node.target is operator.add and node.prev in node.args and sole_producer(node, node.prev):
            others = [term for term in node.args if term is not node.prev and isinstance(term, fx.Node)]
            if others and len(node.prev.args) == 1:
                node.prev.args = (*node.prev.args, *others)
                bypass(node, node.prev)
    model.delete_all_unused_submodules()
    for layer in model.children():
        if isinstance(layer, FusedConvolution):
            layer.settle()
    model.recompile()
    return model


def called_layer(node: object) -> nn.Module | None:
    if isinstance(node, fx.Node) and node.op == "call_module" and (model := node.graph.owning_module):
        return model.get_submodule(str(node.target))
    return None


def is_batch_norm(layer: object) -> TypeGuard[BatchNorm]:
    """One of PyTorch's own, with running statistics."""
    return isinstance(layer, BATCH_NORMS) and type(layer) in BATCH_NORMS and layer.running_mean is not None


def is_relu(node: fx.Node) -> bool:
    # A module's target is its name, and one named `relu` may be any activation.
    return type(called_layer(node)) is nn.ReLU if node.op == "call_module" else node.target in RELUS


def plain_convolution(node: fx.Node) -> nn.modules.conv._ConvNd | None:
    """The convolution that `node` calls, if it is one of PyTorch's own and is given nothing but its input."""
    conv = called_layer(node) if len(node.args) == 1 and not node.kwargs else None
    if not (isinstance(conv, CONVOLUTIONS) and type(conv) in CONVOLUTIONS):
        return None
    plain = conv.padding_mode == "zeros" and not isinstance(conv.padding, str)
    return conv if plain and (conv.groups == 1 or not conv.transposed) else None


def _scale_and_shift(layer: BatchNorm) -> tuple[Tensor, Tensor]:
    assert layer.running_mean is not None and layer.running_var is not None
    scale = layer.weight / (layer.running_var + layer.eps).sqrt()
    return scale, layer.bias - layer.running_mean * scale

"""Finding a model's tail: its last layers, as far back as each pixel depends on one pixel of the maps before."""

import copy
from collections.abc import Collection
from typing import NamedTuple

import torch
from torch import fx, nn

from edcp.backends.fusion import called_layer, is_batch_norm, is_relu, plain_convolution
from edcp.backends.kernels import tiles_its_output


class Halves(NamedTuple):
    """The model is `body(tail, image)`."""

    body: fx.GraphModule
    tail: fx.GraphModule


def split_off_tail(traced: fx.GraphModule, live: Collection[nn.Module]) -> Halves | None:
    """None unless the tail holds a BatchNorm layer, as ResUNet-34's decoder does, but no `live` one."""
    body = fx.GraphModule(traced, copy.deepcopy(traced.graph))
    nodes = _tail_nodes(body.graph)
    layers = list(map(called_layer, nodes))
    if not any(map(is_batch_norm, layers)) or any(layer in live for layer in layers):
        return None
    inputs = list(dict.fromkeys(source for node in nodes for source in node.all_input_nodes if source not in nodes))
    graph = fx.Graph()
    copies = {source: graph.placeholder(source.name) for source in inputs}
    for node in nodes:
        copies[node] = graph.node_copy(node, copies.__getitem__)
    graph.output(copies[nodes[-1]])
    with body.graph.inserting_before():
        tail = body.graph.placeholder("run_tail")
    with body.graph.inserting_after(nodes[-1]):
        nodes[-1].replace_all_uses_with(body.graph.call_method("__call__", (tail, *inputs)))
    for node in reversed(nodes):
        body.graph.erase_node(node)
    body.recompile()
    return Halves(body, fx.GraphModule(traced, graph))


def _tail_nodes(graph: fx.Graph) -> list[fx.Node]:
    """The unbroken run of pixelwise nodes that ends at the last convolution. Only its end is used outside it."""
    convolutions = [node for node in graph.nodes if plain_convolution(node)]
    nodes = [node for node in convolutions[-1:] if _is_pixelwise(node)]
    while nodes and _is_pixelwise(before := nodes[0].prev) and set(before.users) <= set(nodes):
        nodes.insert(0, before)
    while nodes and nodes[0] not in convolutions:
        del nodes[0]
    # A ReLU may work in place, and must then not reach a map that is the body's.
    return [] if any(is_relu(node) and node.all_input_nodes[0] not in nodes for node in nodes) else nodes


def _is_pixelwise(node: fx.Node) -> bool:
    if conv := plain_convolution(node):
        return tiles_its_output(conv) or _is_pointwise(conv)
    if node.target is torch.cat and node.args:
        return isinstance(node.args[0], list | tuple) and (*node.args[1:], *node.kwargs.values()) == (1,)
    return is_batch_norm(called_layer(node)) or is_relu(node)


def _is_pointwise(conv: nn.modules.conv._ConvNd) -> bool:
    return not conv.transposed and {*conv.kernel_size, *conv.stride} == {1} and not any(conv.padding)

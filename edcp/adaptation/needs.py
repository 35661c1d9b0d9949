"""What a method may need of a network. A set-up that would silently not adapt is refused."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from edcp.adaptation.network import Network
from edcp.backends.tuned import Convolution
from edcp.errors import InputError


class Need(NamedTuple):
    is_met: Callable[[Network], bool]
    what: str


LAYERS = Need(
    lambda network: bool(network.layers),
    "access to the model's layers. TorchScript and exported programs give none, nor does a model that never calls them",
)
SCALES = Need(
    lambda network: any(not isinstance(layer.module, Convolution) for layer in network.layers),
    "scales and shifts to learn, but the model has no BatchNorm, InstanceNorm, GroupNorm or LayerNorm layer",
)
CHANNEL_STATISTICS = Need(
    lambda network: all(layer.has_channel_statistics for layer in network.layers),
    "statistics to change, but the model does not normalise with BatchNorm or InstanceNorm alone",
)
SOURCE_STATISTICS = Need(
    lambda network: network.knows_source,
    "statistics of the source data, and only BatchNorm keeps its own. Measure them once, from a few unlabelled scans "
    "like those that the model was trained on: `edcp import MODEL --source-scans DIR --out FILE`, or "
    "edcp.measure_source in Python",
)


def require(who: str, needs: Sequence[Need], network: Network) -> None:
    """Ask again once the network has explored: only then are the layers that never run left out."""
    for need in (LAYERS, *needs) if needs else ():
        if not need.is_met(network):
            raise InputError(f"{who} needs {need.what}")

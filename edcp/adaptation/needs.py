"""What a method may need of a network. A set-up that would silently not adapt is refused."""

from collections.abc import Callable
from typing import NamedTuple

from edcp.adaptation.network import Network
from edcp.backends.tuned import Convolution


class Need(NamedTuple):
    is_met: Callable[[Network], bool]
    what: str


LAYERS = Need(
    lambda network: bool(network.layers),
    "access to the model's layers, which TorchScript and exported programs do not give",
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

"""Results folders of nnU-Net v2. Its own code reads the plans and builds the network."""

from edcp.networks.importers.nnunet.folder import read
from edcp.networks.importers.nnunet.plans import build
from edcp.networks.importers.nnunet.steps import Steps

__all__ = ["Steps", "build", "read"]

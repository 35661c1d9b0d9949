"""MONAI bundles. The bundle's own network and transforms run; its inferer becomes the task's windows."""

from edcp.networks.importers.bundle.config import build
from edcp.networks.importers.bundle.folder import read
from edcp.networks.importers.bundle.steps import Steps

__all__ = ["Steps", "build", "read"]

"""Continual test-time adaptation for medical image segmentation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edcp.adaptation.adapter import Adapter as Adapter
    from edcp.adaptation.method import Method as Method
    from edcp.adaptation.wrapping import adapt as adapt
    from edcp.errors import InputError as InputError
    from edcp.evaluation.method_check import check_method as check_method
    from edcp.inference.case import as_trained as as_trained
    from edcp.inference.profile import measure_profile as measure_profile
    from edcp.inference.source import measure_source as measure_source
    from edcp.methods.parts.deform import deform_conv as deform_conv
    from edcp.methods.parts.prompt import DeformablePrompt as DeformablePrompt
    from edcp.networks.loading import load_model as load_model
    from edcp.networks.model_file import save_model as save_model
    from edcp.networks.resunet import ResUNet34 as ResUNet34
    from edcp.preprocessing import Preprocessing as Preprocessing
    from edcp.quality.calibration import calibrate as calibrate
    from edcp.tasks import Task as Task
    from edcp.tasks import Windows as Windows

# Imported on first use: torch takes seconds, and many commands and jobs never need it.
_HOMES = {
    "Adapter": "adaptation.adapter",
    "adapt": "adaptation.wrapping",
    "Method": "adaptation.method",
    "check_method": "evaluation.method_check",
    "deform_conv": "methods.parts.deform",
    "DeformablePrompt": "methods.parts.prompt",
    "InputError": "errors",
    "Preprocessing": "preprocessing",
    "load_model": "networks.loading",
    "save_model": "networks.model_file",
    "ResUNet34": "networks.resunet",
    "as_trained": "inference.case",
    "calibrate": "quality.calibration",
    "measure_profile": "inference.profile",
    "measure_source": "inference.source",
    "Task": "tasks",
    "Windows": "tasks",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'edcp' has no attribute {name!r}")
    return getattr(import_module(f"edcp.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

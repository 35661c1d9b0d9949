"""Pictures and volumes as files, the same bytes for the same input."""

from pathlib import Path
from typing import Any

from PIL import Image

from edcp.files import written_whole
from edcp.imaging.scan import Scan

OPTIONS: dict[str, dict[str, Any]] = {".png": {"compress_level": 1}, ".jpg": {"quality": 95}}


def write_scan(scan: Scan, path: Path, qform_only: bool = False) -> None:
    with written_whole(path) as partial:
        if not scan.is_volume:
            Image.fromarray(scan.array).save(partial, **OPTIONS.get(path.suffix, {}))
            return
        from edcp.imaging.formats.nifti import nifti_image, write_nifti

        volume = nifti_image(scan)
        if qform_only:
            volume.set_sform(None, code=0)
        write_nifti(volume, partial)

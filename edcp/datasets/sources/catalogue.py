"""The published data sets: their domains, how to tell their files, and where to get them."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from edcp.settings import Settings


class Download(Settings):
    """`url` is one archive, or for `drive` a Google Drive folder. `kaggle` signs in if it has to."""

    url: str = Field(pattern=r"^https?://")
    checksum: str | None = Field(default=None, pattern=r"^(md5:[0-9a-f]{32}|sha256:[0-9a-f]{64})$")
    service: Literal["http", "drive", "kaggle"] = "http"
    without: tuple[str, ...] = ()


@dataclass(frozen=True)
class Release:
    """`domains` maps each domain, in the paper's order, to a pattern for the names of the files that list its cases."""

    title: str
    domains: dict[str, str]
    access: str
    download: Download | None = None
    phantom_size: tuple[int, ...] = (96, 96)


VPTTA_SITES = {"A": "RIM_ONE_r3", "B": "REFUGE", "C": "ORIGA", "D": "REFUGE_Valid", "E": "Drishti_GS"}
RIGA_SITES = {"BinRushed": "BinRushed", "Magrabia": "Magrabia"} | {f"Base{n}": f"MESSIDOR_Base{n}" for n in (1, 2, 3)}
VPTTA_IMAGES = "https://drive.google.com/drive/folders/1axgu3-65un-wA_1OH-tQIUIEHEDrnS_-"
VPTTA_NETWORKS = "https://drive.google.com/drive/folders/1WWRbFLN3ELGbNs9jnl5bt4bIHuha8jWw"
# Both folders also hold the polyp benchmark. Naming that, and not ours, cannot lose a file that is needed.
POLYPS = ("polyp", "bkai", "clinicdb", "etis", "kvasir", "pranet")
RIGA_ARCHIVE = "https://zenodo.org/records/6325549/files/RIGAPlus.zip"
KAGGLE_BRATS = "awsaf49/brats20-dataset-training-validation"
NIFTI = r"\.nii(\.gz)?"


def _lists(sites: dict[str, str]) -> dict[str, str]:
    return {domain: rf"{site}(_train|_test)?\.csv" for domain, site in sites.items()}


RELEASES = {
    "manifest": Release("the manifest", {}, "It is a CSV file with the columns image, mask and domain"),
    "vptta": Release(
        "the VPTTA fundus archive",
        _lists(VPTTA_SITES),
        f"Set `download: true`, or get it from {VPTTA_IMAGES}",
        Download(url=VPTTA_IMAGES, service="drive", without=POLYPS),
    ),
    "riga": Release(
        "RIGA+",
        _lists(RIGA_SITES),
        f"Set `download: true`, or get it from {RIGA_ARCHIVE}",
        Download(url=RIGA_ARCHIVE, checksum="md5:4df43d5e8152776d32219dbb6b77d1e9"),
    ),
    "rim-one": Release(
        "RIM-ONE r3",
        {"A": r"[NGS]-\d+-[LR]\.jpg"},
        "Get it from https://medimrg.webs.ull.es/research/downloads/",
    ),
    "refuge": Release(
        "REFUGE",
        {"B": r"[gn]\d{4}\.jpg", "D": r"[VT]\d{4}\.jpg"},
        "Register at https://refuge.grand-challenge.org and get the three image archives and their three annotations",
    ),
    "origa": Release("ORIGA", {"C": r".+\.png"}, "Ask its authors at the Singapore Eye Research Institute for it"),
    "drishti": Release(
        "Drishti-GS",
        {"E": r"drishtiGS_\d+\.png"},
        "Get it from https://cvit.iiit.ac.in/projects/mip/drishti-gs/mip-dataset2/Home.php",
    ),
    "brats": Release(
        "BraTS",
        {
            "T1": rf".+(_t1|-t1n){NIFTI}",
            "T1ce": rf".+(_t1ce|-t1c){NIFTI}",
            "T2": rf".+(_t2|-t2w){NIFTI}",
            "FLAIR": rf".+(_flair|-t2f){NIFTI}",
        },
        f"Register for the challenge's training data, or get it from https://www.kaggle.com/datasets/{KAGGLE_BRATS}",
        Download(url=f"https://www.kaggle.com/api/v1/datasets/download/{KAGGLE_BRATS}", service="kaggle"),
        phantom_size=(64, 64, 24),
    ),
    "mmwhs": Release(
        "MM-WHS",
        {"CT": rf"ct_train_\d+_image{NIFTI}", "MR": rf"mr_train_\d+_image{NIFTI}"},
        "Sign the agreement at https://zmiclab.github.io/zxh/0/mmwhs/ to get ct_train and mr_train",
        phantom_size=(48, 48, 40),
    ),
}

"""Why a file is no input. One that may hold a scan is a problem; one that is known to hold none is not."""

import os
from pathlib import Path

# How the names begin of the hidden files that edcp itself keeps in an output folder.
HOUSEKEEPING = (".edcp.", ".partial.", ".resume.", ".part.", ".parts.lock", ".summary.csv.lock")
ARCHIVES = {".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".zst", ".7z", ".rar", ".iso"}
SIDE_FILES = {
    ".txt", ".md", ".rst", ".rtf", ".pdf", ".doc", ".docx", ".odt", ".ppt", ".pptx", ".htm", ".html", ".css", ".js",
    ".json", ".jsonl", ".xml", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".inf", ".log", ".md5", ".sha256", ".dvc",
    ".csv", ".tsv", ".xls", ".xlsx", ".ods", ".db", ".sqlite", ".bval", ".bvec", ".xmp", ".tfm", ".lnk", ".url", ".ico",
    ".py", ".pyc", ".ipynb", ".r", ".m", ".sh", ".bat", ".exe", ".dll", ".jar", ".chm",
    ".safetensors", ".pt", ".pth", ".ckpt", ".onnx",
}  # fmt: skip
SIDE_NAMES = {"readme", "license", "licence", "changes", "version", "lockfile", "makefile", "md5sums", "sha256sums"}


def why_not_a_file(path: Path) -> str:
    """Nothing, if `path` is an ordinary file that can be opened."""
    try:
        if path.is_file():
            path.open("rb").close()
            return ""
        if path.is_symlink() and not path.exists():
            return f"a broken link to {os.readlink(path)}"  # noqa: PTH115
        path.stat()
    except OSError as error:
        return str(error.strerror)
    return "not an ordinary file"


def is_side_file(path: Path) -> bool:
    name = Path(path.name.lower().removesuffix(".gz"))
    return name.suffix in SIDE_FILES or name.name in SIDE_NAMES


def why_unknown(path: Path) -> str:
    if path.stat().st_size == 0:
        return "the file is empty"
    if path.suffix.lower() in ARCHIVES:
        return "an archive; unpack it"
    return "not in a format that edcp reads"

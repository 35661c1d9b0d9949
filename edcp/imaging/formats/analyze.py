"""Pairs of a .hdr and an .img file, in Analyze's format or NIfTI's. nifti.py reads both."""

from pathlib import Path


def data_files(header: Path) -> list[Path]:
    if found := _partner(header, ".hdr", ".img"):
        return [found]
    raise ValueError("the header has no .img file beside it")


def header_of(path: Path) -> Path | None:
    return _partner(path, ".img", ".hdr")


def _partner(path: Path, own: str, other: str) -> Path | None:
    plain = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    if plain.suffix.lower() != own:
        return None
    endings = (other, other.upper(), f"{other}.gz", f"{other}.gz".upper())
    return next(filter(Path.is_file, (plain.with_name(plain.stem + ending) for ending in endings)), None)

"""MetaImage files, with their voxels attached (.mha) or beside them (.mhd)."""

from pathlib import Path

from zlib_ng import zlib_ng

from edcp.imaging.formats.itk import header_lines, named_files, read_with_itk
from edcp.imaging.scan import Scan

SUFFIXES = (".mha", ".mhd")
CHUNK = 2**16


def read_metaimage(path: Path) -> Scan:
    fields, files, length = _header(path)
    scan = read_with_itk(path, "MetaImageIO", fields.get("DistanceUnits", "mm"))
    if fields.get("CompressedData", "").lower() in ("true", "t", "1"):
        for file in files or [path]:
            start = max(int(fields.get("HeaderSize", 0)), 0) if files else length
            _require_intact(file, start, scan.array.nbytes // max(len(files), 1))
    return scan


def data_files(header: Path) -> list[Path]:
    return _header(header)[1]


def _header(path: Path) -> tuple[dict[str, str], list[Path], int]:
    """The fields, the data files and the header's length."""
    fields = {}
    with path.open("rb") as file:
        lines = header_lines(file)
        for line in lines:
            key, _, value = (part.strip() for part in line.partition("="))
            fields[key] = value
            if key == "ElementDataFile":
                return fields, [] if value.upper() == "LOCAL" else named_files(path, value, lines), file.tell()
    raise ValueError("the file is truncated, or is not MetaImage")


def _require_intact(path: Path, start: int, size: int) -> None:
    """ITK only prints a line when it cannot unpack the voxels, and returns what it has."""
    stream, unpacked = zlib_ng.decompressobj(zlib_ng.MAX_WBITS | 32), 0
    with path.open("rb") as file:
        file.seek(start)
        try:
            while not stream.eof and unpacked <= size and (chunk := file.read(CHUNK)):
                unpacked += len(stream.decompress(chunk))
        except zlib_ng.error as error:  # type: ignore[misc]
            raise ValueError(f"the file is damaged ({error})") from error
    if not stream.eof or unpacked != size:
        raise ValueError("the file is truncated or damaged (its voxels do not fit its header)")

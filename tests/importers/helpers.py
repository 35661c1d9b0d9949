import nibabel
import numpy as np
from nibabel.orientations import axcodes2ornt, io_orientation, ornt_transform
from typer.testing import CliRunner

from edcp.cli.main import app


def blobs(seed, shape=(22, 26, 18)):
    """Two channels and their labels: a ball with a core, a far smaller ball, and an empty margin."""
    random = np.random.default_rng(seed)
    grid = np.stack(np.meshgrid(*(np.linspace(-1, 1, side) for side in shape), indexing="ij"), -1)
    radius = np.linalg.norm(grid - random.uniform(-0.25, 0, len(shape)), axis=-1)
    labels = ((radius < 0.6) | (np.linalg.norm(grid - 0.62, axis=-1) < 0.25)).astype(np.uint8) + (radius < 0.4)
    channels = np.stack([labels > 0, labels > 1]) * 100 + random.normal(50, 8, (2, *shape))
    channels[:, :2] = 0
    return channels.astype(np.float32), labels


def volume(array, spacing=(2, 2, 2), axes="RAS"):
    image = nibabel.Nifti1Image(array, np.diag([*spacing, 1.0]))
    return image.as_reoriented(ornt_transform(io_orientation(image.affine), axcodes2ornt(axes)))


def command(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def segmented(model, scans, out, *options):
    """The one mask that `edcp segment` writes."""
    from edcp.imaging.read import read_mask

    command("segment", model, scans, "--out", out, "--precision", "float32", *options)
    (mask,) = (path for path in out.rglob("[!.]*") if path.suffix in (".gz", ".png"))
    return read_mask(mask).array


def assert_agree(ours, theirs):
    labels = np.union1d(ours, theirs)
    assert len(labels) > 1 and ours.shape == theirs.shape
    for label in labels:
        first, second = ours == label, theirs == label
        assert 2 * (first & second).sum() >= 0.99 * (first.sum() + second.sum()), label

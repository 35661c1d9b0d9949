"""The manual builds as a site that stands alone."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import edcp


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "-d", folder], cwd=Path(__file__).parents[1], check=True)
    return folder


def test_no_page_loads_anything_from_another_host(site):
    loading = re.compile(r"""(?:\bsrc=|<link[^>]*href=|url\(|@import )["']?(?:https?:)?//\S*""")
    files = [*site.rglob("*.html"), *site.rglob("*.css")]
    assert len(files) > 20
    assert not [found for file in files for found in loading.findall(file.read_text())]


def test_the_reference_has_every_public_name(site):
    page = (site / "docs/api/index.html").read_text()
    assert not [name for name in edcp.__all__ if f'id="edcp.{name}"' not in page]


def test_the_reference_has_the_keys_of_settings_and_no_inner_constructor(site):
    page = (site / "docs/api/index.html").read_text()
    for kind in (edcp.Task, edcp.Preprocessing, edcp.Windows):
        assert not [key for key in kind.model_fields if f'id="edcp.{kind.__name__}.{key}"' not in page]
    assert 'id="edcp.Adapter.__call__"' in page
    assert "Assessor" not in page

"""MkDocs hooks. The site is laid out like the repository, so that one link works in both."""

import json
from pathlib import Path

from mkdocs.structure.files import File, Files
from pymdownx.slugs import slugify

import edcp
from edcp.settings import Settings

ROOT = Path(__file__).parents[1]
CONTENT = ("README.md", "CHANGELOG.md", "LICENSE", "config/README.md", "docs/*.md", "docs/*.png", "docs/*.css")
PUBLIC_NAMES = "<!-- every public name -->"


def on_config(config):
    config.mdx_configs["toc"]["slugify"] = slugify(case="lower")  # as GitHub names its anchors


def on_files(files, config):
    paths = sorted(path.relative_to(ROOT).as_posix() for pattern in CONTENT for path in ROOT.glob(pattern))
    content = [File(path, str(ROOT), config.site_dir, config.use_directory_urls) for path in paths]
    return Files([*content, *(file for file in files if file.src_dir != config.docs_dir)])


def on_page_markdown(markdown, **_):
    return markdown.replace(PUBLIC_NAMES, "\n\n".join(map(entry, edcp.__all__)))


def entry(name):
    """Settings show their keys, and a class that only edcp makes does not show how."""
    member, options = getattr(edcp, name), {}
    if isinstance(member, type) and issubclass(member, Settings):
        options = {"members": list(member.model_fields), "show_if_no_docstring": True, "show_labels": False}
    elif member in (edcp.Adapter, edcp.Method):
        options = {"merge_init_into_class": False, "show_attribute_values": False, "filters": ["!^_", "^__call__$"]}
    return f"::: edcp.{name}\n    options: {json.dumps(options)}"

"""MkDocs hooks. The site is laid out like the repository, so that one link works in both."""

from pathlib import Path

from mkdocs.structure.files import File, Files
from pymdownx.slugs import slugify

import edcp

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
    return markdown.replace(PUBLIC_NAMES, "\n\n".join(f"::: edcp.{name}" for name in edcp.__all__))

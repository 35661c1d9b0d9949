# `make docs` builds the manual into site/, and `mkdocs serve` shows it while you write.
site_name: edcp
site_description: Continual test-time adaptation for medical image segmentation
strict: true
hooks: [docs/hooks.py]
watch: [README.md, CHANGELOG.md, config/README.md, edcp]

theme:
  name: readthedocs
  highlightjs: false  # each page would fetch it from another host
extra_css: [docs/site.css]

validation:
  omitted_files: warn
  anchors: warn
  absolute_links: warn
  unrecognized_links: warn

markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_source: false
            show_bases: false
            separate_signature: true
            show_signature_annotations: true
            merge_init_into_class: true
            members_order: source

# Paths are from the repository's root.
nav:
  - Start: README.md
  - Segment your scans:
      - docs/segment.md
      - docs/models.md
      - docs/compare.md
      - docs/quality.md
      - docs/review.md
      - docs/drishti.md
      - docs/disc-finder.md
  - Prepare data and train:
      - docs/manifest.md
      - docs/formats.md
      - docs/dicom.md
      - docs/preprocessing.md
      - docs/training.md
  - Adapt in Python:
      - docs/library.md
      - docs/methods.md
      - docs/edcp-plus.md
  - Run a benchmark:
      - docs/pipeline.md
      - docs/own-method.md
      - docs/own-networks.md
      - docs/datasets.md
      - docs/report.md
      - docs/cluster.md
      - docs/dvc.md
  - See what was measured:
      - docs/wide.md
      - docs/results.md
      - docs/speed.md
  - Look up:
      - config/README.md
      - docs/api.md
      - CHANGELOG.md
  - Work on edcp:
      - docs/architecture.md
      - docs/contributing.md

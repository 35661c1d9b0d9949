# micromamba create -f environment.yml && micromamba activate edcp
name: edcp
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - git
  - pip:
      - --constraint constraints.txt
      - --editable .[pipeline]

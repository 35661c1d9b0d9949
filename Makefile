PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)

# Named by the pins' content, so that a checkout with fresh timestamps installs nothing.
INSTALLED := .venv/installed-$(firstword $(shell cat pyproject.toml constraints.txt | cksum))

.PHONY: install run docs lint test test-slow test-slurm

install: $(INSTALLED)

$(INSTALLED):
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/pip install --constraint constraints.txt --editable '.[pipeline,nnunet,dev]'
	rm -f .venv/installed-*
	touch $@

run: install
	.venv/bin/snakemake --profile workflow/profiles/local $(ARGS)

docs: install
	.venv/bin/mkdocs build

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/snakefmt --check Snakefile
	.venv/bin/mypy
	.venv/bin/lint-imports --no-logo --no-cache

test: lint docs
	OMP_NUM_THREADS=1 .venv/bin/pytest --numprocesses auto --maxprocesses 8 --dist loadfile

test-slow: install
	.venv/bin/pytest -m slow

test-slurm: install
	tests/pipeline/with-slurm.sh .venv/bin/pytest -m slurm

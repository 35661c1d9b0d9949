import sys

import pytest

from tests.importers.helpers import trained_nnunet


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    return trained_nnunet(tmp_path_factory.mktemp("nnunet"))


@pytest.fixture(autouse=True)
def leave_the_process_alone(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr("edcp.process.tune_process", lambda: None)

import os

from edcp.process import let_threads_sleep


def test_threads_sleep_unless_the_user_has_chosen(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    let_threads_sleep()
    assert int(os.environ["GOMP_SPINCOUNT"]) <= 10000  # without a count, ACTIVE would spin for minutes
    monkeypatch.setattr(os, "environ", {"OMP_WAIT_POLICY": "ACTIVE"})
    let_threads_sleep()
    assert os.environ == {"OMP_WAIT_POLICY": "ACTIVE"}

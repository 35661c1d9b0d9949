"""On made-up clocks, so that the tests themselves do not depend on the load."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from edcp.timing import load
from edcp.timing.load import Stopwatch, paired_ratio


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Stands in for the clocks, and for the kernel's count of each thread's nanoseconds of waiting."""
    state = SimpleNamespace(wall=0.0, processor=0.0, waited=0.0)
    (tmp_path / "1").mkdir()

    def spend(working, waiting=0.0):
        state.processor += working
        state.waited += waiting
        state.wall += working + waiting
        (tmp_path / "1/schedstat").write_text(f"0 {round(state.waited * 1e9)} 0")

    monkeypatch.setattr(load, "THREADS", tmp_path)
    clocks = SimpleNamespace(perf_counter=lambda: state.wall, process_time=lambda: state.processor)
    monkeypatch.setattr(load, "time", clocks)
    return spend


@pytest.mark.parametrize(("waiting", "expected"), [(0, 2), (0.0625, 2.0625), (1, None)])
def test_a_time_counts_only_if_no_thread_waited_long(machine, waiting, expected):
    machine(1, waiting=50)
    with (watch := Stopwatch()).running():
        machine(2, waiting)
    assert watch.undisturbed == expected


def test_no_time_counts_where_the_system_does_not_tell(machine):
    with (watch := Stopwatch()).running():
        pass
    assert watch.undisturbed is None


def ratio(work, reference):
    return paired_ratio(work, reference, lambda place: np.zeros(1 + place % 7), 20, torch.device("cpu"))


def test_a_ratio_survives_waiting_and_cases_of_any_size(machine):
    threads = torch.get_num_threads()

    def work(images):
        assert torch.get_num_threads() == 1
        machine(3 * images.size)

    assert ratio(work, lambda images: machine(images.size, waiting=100)) == pytest.approx(3)
    assert torch.get_num_threads() == threads


def test_an_unsteady_reference_gives_no_ratio(machine):
    durations = iter([1, 2] * 20)
    assert ratio(lambda _: machine(3), lambda _: machine(next(durations))) is None

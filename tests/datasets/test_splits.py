from collections import Counter
from pathlib import Path

import pytest

from edcp.datasets.manifests.manifest import Case
from edcp.datasets.manifests.splits import Split, read_split, split_cases, write_split
from edcp.errors import InputError


def cohort(domain, count, prefix=None):
    return [
        Case(f"{domain}:{prefix or domain}{n}", Path(), Path(), domain, f"{prefix or domain}{n}") for n in range(count)
    ]


def sizes(parts):
    return tuple(len(parts[part]) for part in ("train", "tune", "report"))


def patients(names):
    return {name.split(":")[1] for name in names}


def test_each_domain_gets_its_share_in_manifest_order():
    cases = cohort("A", 100) + cohort("B", 20) + cohort("C", 3)
    split = split_cases(cases, Split(train=0.45, tune=0.2, report=0.35))
    assert [sizes(parts) for parts in split.values()] == [(45, 20, 35), (9, 4, 7), (1, 1, 1)]
    assert split["A"]["report"] == [case.name for case in cases if case.name in split["A"]["report"]]


@pytest.mark.parametrize("seed", range(10))
def test_a_patient_is_in_one_part_across_domains(seed):
    cases = cohort("T1", 40, "p") + cohort("T2", 25, "p") + cohort("rare", 6, "p")
    split = split_cases(cases, Split(seed=seed))
    train, tune, report = (
        patients(n for parts in split.values() for n in parts[p]) for p in ("train", "tune", "report")
    )
    assert len(train) + len(tune) + len(report) == len(train | tune | report) == 40
    assert all(min(sizes(parts)) > 0 for parts in split.values())


def test_assignment_depends_on_the_seed_and_hardly_on_other_patients():
    def parts_of(cases, seed=0):
        return {name: part for part, names in split_cases(cases, Split(seed=seed))["A"].items() for name in names}

    before = parts_of(cohort("A", 100))
    assert parts_of(cohort("A", 100)[::-1] + cohort("B", 9)) == before != parts_of(cohort("A", 100), seed=1)
    assert len(before.items() - parts_of(cohort("A", 101)).items()) <= 2


def test_folds_rotate_the_tuning_patients_and_never_move_the_report():
    folds = [split_cases(cohort("A", 15), Split(train=7, tune=3, report=5, fold=fold))["A"] for fold in range(4)]
    assert {sizes(parts) for parts in folds} == {(7, 3, 5)}
    assert all(parts["report"] == folds[0]["report"] for parts in folds)
    assert len({name for parts in folds[:3] for name in parts["tune"]}) == 9
    assert len({name for parts in folds for name in parts["tune"]}) == 10


def test_a_cap_takes_from_all_patients_in_turn():
    frames = [Case(f"A:{video}:{n}", Path(), Path(), "A", f"{video}") for video in range(20) for n in range(10)]
    kept = split_cases(frames, Split(max_report=12))["A"]["report"]
    assert sorted(Counter(name.split(":")[1] for name in kept).values()) == [2, 2, 2, 3, 3]


def test_caps_thin_the_streamed_parts_alike_in_every_domain():
    cases = cohort("T1", 40, "p") + cohort("T2", 40, "p")
    whole, capped = split_cases(cases, Split()), split_cases(cases, Split(max_report=4, max_tune={"T1": 2}))
    assert (sizes(capped["T1"]), sizes(capped["T2"])) == ((24, 2, 4), (24, 6, 4))
    assert patients(capped["T1"]["report"]) == patients(capped["T2"]["report"]) < patients(whole["T1"]["report"])


def test_published_protocol_trains_on_and_reports_every_case():
    names = [case.name for case in cohort("A", 5)]
    assert split_cases(cohort("A", 5), Split(published=True)) == {"A": {"train": names, "tune": [], "report": names}}


@pytest.mark.parametrize(("count", "split"), [(14, Split(train=7, tune=3, report=5)), (2, Split()), (1, Split(tune=0))])
def test_too_few_patients_are_refused(count, split):
    with pytest.raises(InputError, match=f"domain A has {count} patients"):
        split_cases(cohort("A", count), split)


@pytest.mark.parametrize("shares", [{"train": 0.9}, {"train": 7, "tune": 0.2, "report": 5}, {"report": 0}])
def test_impossible_shares_are_refused(shares):
    with pytest.raises(ValueError, match="train"):
        Split(**shares)


def test_stored_split_reads_back_unless_it_is_newer(tmp_path):
    parts, path = split_cases(cohort("A", 9), Split())["A"], tmp_path / "A.json"
    write_split(parts, path)
    assert read_split(path) == parts
    path.write_text('{"version": 2}')
    with pytest.raises(InputError, match="version 2"):
        read_split(path)

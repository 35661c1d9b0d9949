import shutil

import numpy as np
import pytest
from PIL import Image

from edcp.datasets.sources import Source
from edcp.datasets.sources.availability import absent_domains, present_domains
from edcp.errors import InputError


def labels_of(case):
    return np.asarray(Image.open(case.mask))


@pytest.fixture
def site_list(tmp_path, save, noise, disc):
    def write(table, *names):
        for name in names:
            save(f"set/root/x/{name}.png", noise(48, 48, 3))
            save(f"set/root/y/{name}_gt.png", np.dstack([np.uint8([255, 128, 0])[disc]] * 3))
        rows = "".join(f"x/{name}.png,y/{name}_gt.png\n" for name in names)
        (tmp_path / "set/root" / table).write_text(f"image,mask\n{rows}")
        return Source(layout="vptta", path=tmp_path / "set")

    return write


@pytest.fixture
def drishti(tmp_path, save, noise, disc):
    for folder in ("ALL", "GLAUCOMA"):
        save(f"drishti/Training/Images/{folder}/drishtiGS_002.png", np.dstack([disc, disc * 9, disc]))
    cup = np.zeros_like(disc)
    cup[24, 22:26] = 64, 128, 191, 255
    save("drishti/Training/GT/drishtiGS_002/SoftMap/drishtiGS_002_ODsegSoftmap.png", np.uint8([0, 255, 255])[disc])
    save("drishti/Training/GT/drishtiGS_002/SoftMap/drishtiGS_002_cupsegSoftmap.png", cup)
    return tmp_path / "drishti"


def test_vptta_follows_its_lists_in_order_and_names_absent_sites(site_list, build, disc):
    site_list("REFUGE_Valid.csv", "v")
    site_list("REFUGE_test.csv", "a")
    source = site_list("REFUGE_train.csv", "z", "b")
    cases = build("fundus", source)
    assert [case.name for case in cases] == ["B-z", "B-b", "B-a", "D-v"]
    assert all(np.array_equal(labels_of(case), disc) for case in cases)
    assert (present_domains([source]), absent_domains([source])) == (["B", "D"], ["A", "C", "E"])


def test_half_a_site_is_refused(site_list, build):
    with pytest.raises(InputError, match="both"):
        build("fundus", site_list("ORIGA_train.csv", "a"))


def test_copies_in_a_published_set_become_one_patient(tmp_path, site_list, build):
    source = site_list("REFUGE_Valid.csv", "a", "b", "c")
    shutil.copy(tmp_path / "set/root/x/a.png", tmp_path / "set/root/x/c.png")
    assert [case.patient for case in build("fundus", source)] == ["D-a", "D-b", "D-a"]


def test_several_releases_feed_one_task(site_list, drishti, build):
    sources = Source(layout="drishti", path=drishti), site_list("REFUGE_Valid.csv", "v")
    assert {case.domain for case in build("fundus", *sources)} == {"D", "E"}
    assert (present_domains(sources), absent_domains(sources)) == (["D", "E"], ["A", "B", "C"])


def test_riga_takes_the_chosen_rater_and_catches_another_encoding(tmp_path, save, noise, disc, build):
    save("set/image1prime.tif", noise(48, 48, 3))
    for rater, greys in ((1, [0, 255, 128]), (2, [0, 128, 255])):
        save(f"set/image1-{rater}.tif", np.uint8(greys)[disc])
    (tmp_path / "set/MESSIDOR_Base2_train.csv").write_text("image,mask\nimage1prime.tif,image1.tif")
    (tmp_path / "set/MESSIDOR_Base2_test.csv").write_text("image,mask\n")
    (case,) = build("fundus", Source(layout="riga", path=tmp_path / "set"))
    assert case.domain == "Base2"
    assert np.array_equal(labels_of(case), disc)
    with pytest.raises(InputError, match=r"image1-2\.tif: wrong mask encoding.*rising"):
        build("fundus", Source(layout="riga", path=tmp_path / "set", rater=2))
    assert build("fundus", Source(layout="riga", path=tmp_path / "set", rater=2, encoding="rising")) == [case]


@pytest.mark.parametrize(("options", "area"), [({"experts": 1}, 4), ({"experts": 2}, 3), ({}, 2), ({"experts": 4}, 1)])
def test_drishti_counts_the_experts(drishti, build, options, area):
    (case,) = build("fundus", Source(layout="drishti", path=drishti, **options))
    assert np.sum(labels_of(case) == 2) == area


def test_drishti_names_a_missing_map(drishti, build):
    next(drishti.rglob("*cupseg*")).unlink()
    with pytest.raises(InputError, match=r"cupsegSoftmap\.png: no such file"):
        build("fundus", Source(layout="drishti", path=drishti))


def test_rim_one_keeps_the_left_view(tmp_path, save, noise, disc, build):
    folder = "set/Glaucoma and suspects"
    pair = save(f"{folder}/Stereo Images/S-1-L.jpg", noise(48, 96, 3))
    for part, inside in (("Disc", disc > 0), ("Cup", disc > 1)):
        save(f"{folder}/Average_masks/S-1-L-{part}-Avg.png", np.hstack([inside, inside & False]))
    (case,) = build("fundus", Source(layout="rim-one", path=tmp_path / "set"))
    assert np.array_equal(Image.open(case.image), np.asarray(Image.open(pair))[:, :48])
    assert np.array_equal(labels_of(case), disc)


def test_refuge_is_read_from_its_archives_without_the_illustrations(tmp_path, save, noise, disc, build):
    for name in ("g0001", "n0001", "V0001", "T0001"):
        save(f"images/Set/{name}.jpg", noise(48, 48, 3))
        save(f"truth/GT/Disc_Cup_Fovea_Illustration/{name}.jpg", noise(48, 48, 3))
        save(f"truth/GT/Disc_Cup_Masks/{name}.bmp", np.uint8([255, 128, 0])[disc])
    for part in ("images", "truth"):
        shutil.make_archive(tmp_path / "set" / part, "zip", tmp_path / part)
    cases = build("fundus", Source(layout="refuge", path=tmp_path / "set"))
    assert [case.name for case in cases] == ["B-g0001", "B-n0001", "D-T0001", "D-V0001"]
    assert all(case.image.parent.name == "Set" and np.array_equal(labels_of(case), disc) for case in cases)


def test_origa_masks_are_used_in_place(tmp_path, save, noise, disc, build):
    save("set/Images/001.jpg", noise(48, 48, 3))
    save("set/Images_Cropped/001.jpg", noise(8, 8, 3))
    mask = save("set/Masks/001.png", disc)
    (case,) = build("fundus", Source(layout="origa", path=tmp_path / "set"))
    assert (case.domain, case.mask) == ("C", mask)


@pytest.fixture
def eyes(save, noise, disc):
    def write(folder, name):
        save(f"set/{folder}/Images/{name}.jpg", noise(48, 48, 3))
        save(f"set/{folder}/Masks/{name}.png", disc)

    return write


@pytest.mark.parametrize("own", ["origa-and-more/ORIGA", "ORIGA-light/train", "."])
def test_origa_leaves_the_sets_beside_it(tmp_path, eyes, build, own):
    eyes(own, "001")
    eyes("origa-and-more/G1020", "image_0")
    eyes("REFUGE/train", "g0001")
    assert [case.name for case in build("fundus", Source(layout="origa", path=tmp_path / "set"))] == ["C-001"]


def test_origa_leaves_the_archives_beside_it(tmp_path, eyes, build):
    for folder, name in (("ORIGA", "001"), ("G1020", "image_0")):
        eyes(folder, name)
        shutil.make_archive(tmp_path / "packed" / folder, "zip", tmp_path / "set" / folder)
    for path in (tmp_path / "packed", shutil.make_archive(tmp_path / "all", "zip", tmp_path / "packed")):
        assert [case.name for case in build("fundus", Source(layout="origa", path=path))] == ["C-001"]


@pytest.mark.parametrize("sets", [{"G1020": "image_0"}, {"one": "001", "other": "002"}])
def test_origa_is_never_guessed(tmp_path, eyes, build, sets):
    for folder, name in sets.items():
        eyes(folder, name)
    with pytest.raises(InputError, match="cannot tell whether ORIGA is in"):
        build("fundus", Source(layout="origa", path=tmp_path / "set"))


def test_a_site_leaves_another_list_of_its_name(site_list, build):
    for table, name in (("ORIGA_train.csv", "a"), ("ORIGA_test.csv", "b"), ("ORIGA.csv", "c")):
        source = site_list(table, name)
    assert [case.name for case in build("fundus", source)] == ["C-a", "C-b"]

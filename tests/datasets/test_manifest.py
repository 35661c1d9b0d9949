import csv
from pathlib import Path

import pytest

from edcp.datasets.manifests.manifest import Case, read_manifest, write_manifest
from edcp.errors import InputError


def read(folder, text):
    folder.mkdir(exist_ok=True)
    (folder / "cases.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_manifest(folder / "cases.csv")


@pytest.mark.parametrize(
    "text",
    [
        "image,mask,domain\ni/é.png,m/é.png,A\n",
        "\ufeffimage;mask;domain\r\ni\\é.png;m\\é.png;A\r\n;;\r\n\r\n",
        "sep=;\nOur scans\n\n Domain ; MASK ;notes;Image;;\n A ;m/é.png;one, two;i/é.png;;\n",
        'image\tmask\tdomain\ri/é.png\t"m/é.png"\tA',
        '"image", "mask", "domain"\n"./i/é.png", "m/é.png", "A"\n',
    ],
)
def test_spreadsheet_forms_read_alike(tmp_path, text):
    assert read(tmp_path, text) == [Case("A-é", tmp_path / "i/é.png", tmp_path / "m/é.png", "A", "A-é")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image,label,domain\na,b,c", "no column mask"),
        ("", "no column image"),
        ("image,mask,domain\n", "no cases"),
        ("image,mask,domain,Mask\na,b,c,d", "two columns"),
        ("image,mask,domain\na,b,A\nc,,A\nd,e\n", "(?s)line 3: no mask.*line 4: no domain"),
        ("image,mask,domain\na,1.png,b.png,A", "more cells"),
        ("image,mask,domain\na,b,../A", "domain '../A'"),
        ("image,mask,domain,patient\na,b,A,p1\nc,d,A,P1", "differ only in case"),
        ("image,mask,domain\na,b,Site A\nc,d,Site\xa0A", "differ only in case or spacing"),
        ("image,mask,domain,Patient ID\na,b,A,1", "rename the column 'patient id'"),
        ("image,mask,domain,patient\na,b,A,1\nc,d,A,\ne,f,B,", "1 problem.*\n.*line 3: no patient"),
        ('image,mask,domain,notes\na,b,A,"open\nc,d,A,\n', "quote"),
        ("image,mask,domain\né,b,A".encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_refusals_name_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


def test_names_are_unique_and_free_of_the_machine(tmp_path):
    text = "image,mask,domain\np1/t.nii.gz,1,A\np2/t.nii.gz,2,A\nx.png,3,A\nx.jpg,4,A\nx-2.png,5,A\nx.tif,6,B\n"
    for folder in ("here", "there"):
        names = [case.name for case in read(tmp_path / folder, text)]
        assert names == ["A-p1-t", "A-p2-t", "A-x", "A-x-2", "A-x-2-2", "B-x"]


def test_rows_that_share_a_mask_are_one_patient(tmp_path):
    cases = read(tmp_path, "image,mask,domain\na,m,T1\nb,m,T2\nc,n,T1\n")
    assert cases[0].patient == cases[1].patient != cases[2].patient


def test_written_manifest_reads_back_and_holds_no_formula(tmp_path):
    cases = [
        Case("=1+1", tmp_path / "@a.png", Path("/elsewhere/m.png"), "St Mary's", "-7", "abc"),
        Case("b", tmp_path / "b,c.png", tmp_path / "m.png", "B", "'=quoted"),
    ]
    write_manifest(cases, tmp_path / "out.csv")
    text = (tmp_path / "out.csv").read_text()
    assert read_manifest(tmp_path / "out.csv") == cases
    assert str(tmp_path) not in text
    assert not any(cell.startswith(tuple("=+-@")) for row in csv.reader(text.splitlines()) for cell in row)

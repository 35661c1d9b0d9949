import csv
from pathlib import Path

import pytest

from edcp.datasets.manifests.manifest import Case, identified, read_manifest, write_manifest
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
        ("image,mask,domain,MRN\na,b,A,1\nc,d,A,", "line 3: no mrn"),
        ("image,mask,domain,ID\na,b,A,1\nc,d,A,2\ne,f,A,1", "lines 2 and 4.*rename the column to 'patient'"),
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


def groups(folder, columns, *cells, domains="AAAA"):
    rows = "".join(f"{n}.png,m{n}.png,{domains[n]},{cell}\n" for n, cell in enumerate(cells))
    patients = [case.patient for case in read(folder, f"image,mask,domain,{columns}\n{rows}")]
    return [patients.index(patient) for patient in patients]


HEADERS = (
    "patient|Patient ID|participant_id|PatientName|Patient's Name|MRN|subject|USUBJID|pat_no|NHS number|id_paciente|"
    "anon_patient_id|Medical Record Number|case_id|StudyInstanceUID|Patient #|eid|Name of patient|Patient study ID|"
    "00100020|x00100010|(0010 0020)|Patient Identification Number|bcr_patient_barcode|UHID|Med Rec No|"
    "patient_id_new|Case Submitter ID|Hospital ID|Unit No|MR#|MR Number|Unit #"
)


@pytest.mark.parametrize("column", HEADERS.split("|"))
def test_a_person_is_one_patient_under_any_header(tmp_path, column):
    assert groups(tmp_path, column, "x1", "x2", "x1", domains="AAB") == [0, 1, 0]


@pytest.mark.parametrize("column", ["Subject Label", "Research ID", "Patient Initials"])
def test_a_repeat_in_a_column_that_may_name_people_is_asked_about(tmp_path, column):
    with pytest.raises(InputError, match="rename the column"):
        groups(tmp_path, column, "x1", "x2", "x1")


@pytest.mark.parametrize("column", ["patient_age", "PatientSex", "dept_id", "inpatient", "hospital_id", "site name"])
def test_facts_about_a_person_join_nobody(tmp_path, column):
    assert groups(tmp_path, column, "1", "2", "1") == [0, 1, 2]


@pytest.mark.parametrize("column", ["patient", "PatientName", "MRN"])
@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Jos\u00e9", "Jose\u0301"),
        ("p1", "\uff30\uff11"),
        ("O'Neil-Wu", "O\u2019Neil\u2013Wu\u200b"),
        ("DOE^JANE^^", "Doe\u00a0 Jane"),
    ],
)
def test_a_person_is_one_patient_in_any_spelling(tmp_path, column, one, other):
    assert groups(tmp_path, column, one, "someone else", other, domains="AAB") == [0, 1, 0]


def test_a_hospitals_own_id_is_no_patients(tmp_path):
    assert groups(tmp_path, "Hospital ID", "Leeds", "Porto", "Leeds") == [0, 1, 2]
    assert groups(tmp_path, "Hospital ID", "H301", "H301", "H302", domains="AAB") == [0, 1, 2]
    assert groups(tmp_path, "Unit No", "401553", "401554", "0401553") == [0, 1, 0]


def test_one_site_needs_no_domain(tmp_path):
    assert [(case.name, case.domain) for case in read(tmp_path, "image,mask\na,m\n")] == [("site-a", "site")]


def test_columns_of_people_are_weighed(tmp_path):
    assert groups(tmp_path, "patient", "007", "7.0", "7", "70", domains="AABA") == [0, 0, 2, 3]
    assert groups(tmp_path, "subject,MRN", "1,5", "2,1", "3,6", "3,5") == [0, 1, 0, 0]
    assert groups(tmp_path, "PatientID,PatientName", "1,Anonymous", "2,Anonymous", "1,Anonymous") == [0, 1, 0]
    assert groups(tmp_path, "PatientID,PatientName", "0,Zoë Li", "0,Al Li", '0,"LI, Zoe"') == [0, 1, 0]
    assert groups(tmp_path, "First name,Surname", "Al,Li", "Al,Wu", "Al,Li") == [0, 1, 0]
    assert groups(tmp_path, "patient,MRN", "a,1", "b,1") == [0, 1]
    assert groups(tmp_path, "id", "1", "2", "1", domains="AAB") == [0, 1, 2]


def test_a_record_number_neither_moves_a_split_nor_is_written(tmp_path):
    cases = read(tmp_path, "image,mask,domain,MRN\na,m,A,55501\nb,n,A,55502\n")
    assert cases == read(tmp_path, "image,mask,domain\na,m,A\nb,n,A\n")
    write_manifest(cases, tmp_path / "out.csv")
    assert "5550" not in (tmp_path / "out.csv").read_text()


def test_a_person_in_two_manifests_is_one_patient(tmp_path):
    here = read(tmp_path / "here", "image,mask,domain,MRN\na,m,A,x1\nb,n,A,x2\n")
    there = read(tmp_path / "there", "image,mask,domain,patient\nc,m,B,X2\n")
    assert [case.patient for case in identified(here + there)] == ["A-a", "A-b", "A-b"]


def test_two_unicode_spellings_are_one_domain_and_one_file(tmp_path):
    (tmp_path / "e\u0301.png").touch()
    cases = read(tmp_path, "image,mask,domain\n\u00e9.png,m,Li\u00e8ge 1\nb,n,LIE\u0300GE\u00a01\n")
    assert cases[0].domain == cases[1].domain and cases[0].image.exists()

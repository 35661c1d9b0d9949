"""The page in Chromium."""

import csv
import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from edcp.segmenting.run import segment
from tests.segmenting.review.pages import REVIEWING, write_volume
from tests.segmenting.samples import eye, summary, write_picture

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
NAMES = "#rows td:nth-child(2) div:first-child"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[*OFFLINE, "--disable-sync"])


@pytest.fixture
def page(browser):
    """Fails the test if a script does, or anything but the page itself is asked for."""
    faults = []
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: request.url.endswith("/review.html") or faults.append(request.url))
        yield page
    assert not faults


@pytest.fixture
def eyes(tmp_path, model, page):
    """Three scored and adapted cases, of which b is the worst and a the best."""
    for name, shift in {"a": 0, "b": 9, "c": 4}.items():
        write_picture(tmp_path / f"in/{name}.png")
        write_picture(tmp_path / f"truth/{name}.png", np.roll(eye(), shift, 0))
    options = replace(REVIEWING, method="tent", references=tmp_path / "truth")
    segment(model, [tmp_path / "in"], tmp_path / "out", options)
    page.goto((tmp_path / "out/review.html").as_uri())
    return options


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def saved(page, path):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(path)
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_cases_are_sorted_found_and_their_outlines_switched(page, eyes):
    expect(page.locator(NAMES)).to_have_text(["b", "c", "a"])
    page.click("th[data-column=name]")
    expect(page.locator(NAMES)).to_have_text(["a", "b", "c"])
    page.click("th[data-column=mean_dice]", click_count=2)
    expect(page.locator(NAMES)).to_have_text(["a", "c", "b"])
    page.fill("#search", "C")
    expect(page.locator("#name")).to_have_text("c")

    def outlines():
        return [page.locator(f"#stage svg > path.{layer}").count() for layer in ("mask", "reference", "unadapted")]

    assert outlines() == [2, 0, 0]
    press(page, "Escape", "1", "2", "3")
    assert outlines() == [0, 2, 2]
    page.get_by_label("cup", exact=True).uncheck()
    assert outlines() == [0, 1, 1]
    page.fill("#search", "nobody")
    expect(page.locator("#viewer")).to_be_hidden()


def test_decisions_are_saved_with_the_summary_and_outlast_a_new_page(tmp_path, model, page, eyes):
    page.fill("#note", '=a "blurred", dark; one')
    press(page, "Enter", "r", "a")
    rows = saved(page, tmp_path / "first.csv")
    assert [(row["name"], row["decision"]) for row in rows] == [("a", ""), ("b", "rejected"), ("c", "accepted")]
    assert rows[1]["note"] == '\'=a "blurred", dark; one'
    for row, original in zip(rows, summary(tmp_path / "out"), strict=True):
        assert original.items() <= row.items()
    page.select_option("#filter", "accepted")
    expect(page.locator("#means")).to_contain_text(f"true Dice {float(rows[2]['mean_dice']):.3f} (1)")

    write_picture(tmp_path / "in/c.png", np.roll(eye(), 1, 1) * 127)
    segment(model, [tmp_path / "in"], tmp_path / "out", eyes)
    page.reload()
    assert [row["decision"] for row in saved(page, tmp_path / "second.csv")] == ["", "rejected", ""]

    page.evaluate("localStorage.clear()")
    page.reload()
    with (tmp_path / "excel.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows([rows[0], *(row.values() for row in rows)])
    page.set_input_files("#file", tmp_path / "excel.csv")
    expect(page.locator("#message")).to_contain_text("Loaded 1. Left out 1")
    assert saved(page, tmp_path / "third.csv") == saved(page, tmp_path / "second.csv")
    expect(page.locator("#counts")).to_contain_text("1 rejected")
    assert (tmp_path / "third.csv").read_text("utf-8").count(rows[1]["note"].replace('"', '""')) == 1


def test_undecided_cases_are_taken_one_after_another(page, eyes):
    page.select_option("#filter", "undecided")
    for name in "bca":
        expect(page.locator("#name")).to_have_text(name)
        page.click("#accepted")
    expect(page.locator("#counts")).to_contain_text("0 undecided · 3 accepted")


def test_names_stay_text(tmp_path, model, page):
    names = ["<!--<script>", "<b>x&amp;<", "=1+1", 'é "名", {x}\u2028y']
    for name in names:
        write_picture(tmp_path / f"in/{name}.png")
    write_picture(tmp_path / "in/</script><i>.png")
    segment(model, [tmp_path / "in"], tmp_path / "<u>out", REVIEWING)
    page.goto((tmp_path / "<u>out/review.html").as_uri())
    assert sorted(page.locator(NAMES).all_text_contents()) == sorted([*names, "</script><i>"])
    assert page.title() == "Review of <u>out" and not page.locator("b, i, u").count()
    assert {"'=1+1", names[3]} < {row["name"] for row in saved(page, tmp_path / "saved.csv")}


def test_a_volume_is_paged_through(tmp_path, page):
    model, volume = write_volume(tmp_path)
    segment(model, [volume], tmp_path / "out", REVIEWING)
    page.goto((tmp_path / "out/review.html").as_uri())
    outline = page.locator("#stage svg > path.mask").first
    expect(page.locator("#place")).to_have_text("Slice 3 of 9")
    assert outline.get_attribute("d")
    press(page, *["ArrowLeft"] * 4)
    expect(page.locator("#place")).to_have_text("Slice 1 of 9")
    assert not outline.get_attribute("d")
    page.hover("#stage")
    page.mouse.wheel(0, 100)
    expect(page.locator("#place")).to_have_text("Slice 2 of 9")


def test_only_the_rows_in_sight_exist(tmp_path, page, eyes):
    path = tmp_path / "out/review.html"
    text = path.read_text("utf-8")
    listing = json.loads(found := re.search(r'id="listing">(.*)</script>', text)[1])
    listing["rows"] = [[f"case {number}", *listing["rows"][0][1:]] for number in range(5000)]
    path.write_text(text.replace(found, json.dumps(listing)), "utf-8")
    page.reload()
    page.evaluate("document.getElementById('list').scrollTop = 1e9")
    expect(page.locator(NAMES).last).to_have_text("case 4999")
    expect(page.locator(NAMES).last).to_be_in_viewport()
    assert page.locator("*").count() < 600
    press(page, *["ArrowDown"] * 12)
    expect(page.locator("tr[aria-selected=true]")).to_be_in_viewport(ratio=0.95)
    expect(page.locator("#name")).to_have_text("case 12")

"""How quick a review page is in Chromium, with its cases repeated to 5,000 and given the slices that they would get.

python benchmarks/review_page.py masks/review.html
"""

import json
import re
import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from edcp.segmenting.review.card import FEWEST_SLICES
from edcp.segmenting.review.listing import WORST, shared_allowance

CASES = 5000
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
TIMED = "() => { const at = performance.now(); ACTION; document.body.offsetTop; return performance.now() - at }"
ACTIONS = {
    "next case": "step(1)",
    "accept": "judge('accepted')",
    "sort by name": "document.querySelector('th[data-column=name]').click()",
    "scroll": "byId('list').scrollTop += 40000; showRows()",
}


def enlarge(source: Path, target: Path) -> None:
    head, *rest = re.split(r'<script type="application/json" id="x[^>]*>(.*)</script>\n', source.read_text("utf-8"))
    listing = json.loads(text := re.findall(r'id="listing">(.*)</script>', head)[0])
    rows, cards = listing["rows"], [json.loads(card) for card in rest[::2]]
    listing["rows"] = [[f"case {at}", *rows[at % len(rows)][1:-2], f"m{at}", f"x{at}"] for at in range(CASES)]
    with target.open("w", encoding="utf-8") as file:
        file.write(head.replace(text, json.dumps(listing)))
        for at in range(CASES):
            card = cards[at % len(cards)]
            if at >= WORST:
                count = max(FEWEST_SLICES, shared_allowance(CASES) // len(card["channels"]))
                card = card | {"slices": card["slices"][max(0, card["first"] - count // 2) :][:count], "first": 0}
            file.write(f'<script type="application/json" id="x{at}">{json.dumps(card)}</script>\n')


with TemporaryDirectory() as folder, sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[*OFFLINE, "--disable-sync"])
    for source in map(Path, sys.argv[1:]):
        enlarge(source, path := Path(folder, "review.html"))
        page, started = browser.new_page(viewport={"width": 1440, "height": 850}), time.perf_counter()
        page.goto(path.as_uri(), wait_until="commit")
        page.wait_for_selector("#stage image")
        first = time.perf_counter() - started
        page.wait_for_load_state(timeout=0)
        print(f"{source}: {path.stat().st_size / 1e6:.0f} MB, first case {first:.1f} s", end=", ")
        print(f"all {time.perf_counter() - started:.1f} s")
        for name, action in ACTIONS.items():
            timed = TIMED.replace("ACTION", action)
            print(f"  {name}: {sorted(page.evaluate(timed) for _ in range(9))[4]:.0f} ms")
        page.close()

"""Detections, photos that are tried, and exports."""

import csv
import shutil
from pathlib import Path

from PIL import Image

from tests.web import support
from tests.web.browser.gestures import expect, press, saved

DROP = """files => {
    const items = files.map(([name, bytes]) => ({
        kind: "file",
        webkitGetAsEntry: () => ({ name, isDirectory: bytes === null }),
        getAsFile: () => new File([new Uint8Array(bytes)], name),
    }));
    dispatchEvent(Object.assign(new Event("drop"), { dataTransfer: { items } }));
}"""


def test_tried_photos_stay_apart_and_each_bad_file_is_named(folder, with_model, visit, download):
    (folder / "broken.jpg").write_bytes(b"words")
    Image.new("RGB", (8, 8)).save(tiny := folder.with_name("tiny.png"))
    page = visit("browse")
    expect(page.locator("#unreadable")).to_contain_text("broken.jpg: it is not an image")
    many = [(f"{number}.png", list(tiny.read_bytes())) for number in range(51)]
    last = ("new.png", list((folder / "01.png").read_bytes()))
    page.evaluate(DROP, [("holiday", None), ("bad.png", [1]), *many, ("worse.png", [2]), last])
    expect(page.locator("#image-name")).to_have_text("new.png")
    expect(page.locator(".box.found")).to_have_count(2)
    expect(page.locator("#refusals li")).to_contain_text(["holiday is a folder", "bad.png", "worse.png"])
    page.fill("#search", "0.png")
    page.click(".tile[title='0.png']:has(.badge.tried)")
    expect(page.locator("#image-size")).to_have_text("8 × 8")

    page.fill("#threshold", "1")
    file = download(page, "#export")
    rows = file.read_text().splitlines()[1:]
    assert [row.split(",")[0] for row in rows] == [str(path) for path in sorted(folder.glob("*g"))]
    page.fill("#search", "")
    page.click("#remove-all-tried")
    expect(page.locator("#gallery-count")).to_have_text("4 images")


def test_choices_survive_a_reload_and_a_failed_export_says_so(folder, with_model, ring_model, server, visit):
    ring_model.save(folder / "other.safetensors")
    page = visit("browse")
    page.select_option("#model", "other.safetensors")
    page.fill("#threshold", "0.07")
    page.click("nav >> text=Train")
    page.click("text=Options")
    page.fill("#rotate", "15")
    page.uncheck("#mirror")
    page.reload()
    page.click("nav >> text=Browse")
    expect(page.locator("#threshold-value")).to_have_text("0.07")
    assert (page.input_value("#model"), page.input_value("#rotate")) == ("other.safetensors", "15")
    assert not page.is_checked("#mirror")
    assert page.evaluate("document.documentElement.scrollWidth") == 900
    server.stop()
    page.click("#export")
    expect(page.locator("#toast")).to_contain_text("Nothing was exported")


def test_proposals_are_ranked_and_are_no_labels(folder, with_model, ring_model, visit):
    names = support.write_scenes(folder, 8)
    doubt = {name: -abs(ring_model.detect(folder / name, 0.01).scores - 0.5).min() for name in names}
    page = visit("correct")
    expect(page.locator("#gallery-count")).to_contain_text("most uncertain first")
    page.fill("#threshold", "0.01")
    tiles = page.eval_on_selector_all(".tile", "all => all.map(t => [t.offsetTop, t.offsetLeft, t.title])")
    assert [tile[2] for tile in sorted(tiles)] == sorted(doubt, key=doubt.get, reverse=True)

    page.click("#threshold-reset")
    expect(page.locator(".box.proposal").first).to_be_visible()
    name, count = page.inner_text("#image-name"), page.locator(".box.proposal").count()
    page.keyboard.press("r")
    assert saved(page, folder) == {name: (False, [])}
    page.reload()
    expect(page.locator("#gallery-count")).to_contain_text("most uncertain first")
    page.click(f".tile[title='{name}']")
    expect(page.locator("#picture")).to_be_visible()
    assert page.locator(".box.proposal").count() == count - 1 > 0
    page.keyboard.press("Enter")
    assert saved(page, folder) == {name: (True, [])}


def test_landmarks_are_drawn_and_an_export_has_the_folder_as_it_is_now(folder, truth, visit, download):
    shutil.copy(Path(__file__).parents[3] / "data/samples/astronaut.jpg", folder / "0.jpg")
    (folder / "broken.jpg").write_bytes(b"words")
    page = visit("browse")
    page.click(".tile[title='0.jpg']")
    expect(page.locator(".box.found .landmark")).to_have_count(5)
    expect(page.locator(".tile[title='broken.jpg'] img")).to_be_hidden()
    for typed in ("40", "3"):
        page.focus("#min-size")
        press(page, "Control+a", *typed, "Tab")
    expect(page.locator("#min-size")).to_have_value("40")

    (folder / "0.jpg").rename(folder / "moved.jpg")
    file = download(page, "#export")
    rows = list(csv.DictReader(file.read_text().splitlines()))
    assert [Path(row["image"]).name for row in rows] == [*truth, "broken.jpg", "moved.jpg"]
    assert float(rows[-1]["nose_x"]) > float(rows[-1]["x"])
    expect(page.locator(".tile[title='moved.jpg']")).to_be_visible()

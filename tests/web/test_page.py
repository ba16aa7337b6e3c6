"""The page in a real browser. These skip where there is no Chromium or no Playwright."""

import json
import os

import numpy as np
import pytest

from detector.io.labels.reading import read_dataset
from detector.model import load
from detector.scanning.boxes import iou
from detector.web import work
from tests.web import support

expect = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed").expect

WIDTH = 136


def drag(page, start, end):
    """Between two points of the image."""
    expect(page.locator("#picture")).to_be_visible()
    frame = page.locator("#picture").bounding_box()
    start, end = (np.array([start, end]) * frame["width"] / WIDTH + [frame["x"], frame["y"]]).tolist()
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=2)
    page.mouse.up()


def saved(page, folder):
    """For each image in the label file: whether it is done, and its boxes to the nearest pixel."""
    expect(page.locator("#saved")).not_to_have_text("Saving…")
    coco = json.loads((folder / "workbench.json").read_text())
    names = {kind["id"]: kind["name"] for kind in coco["categories"]}
    images = {image["id"]: (image["file_name"], image.get("done", True), []) for image in coco["images"]}
    for each in coco["annotations"]:
        row = (names[each["category_id"]], *map(round, each["bbox"]), *["ignored"] * each["iscrowd"])
        images[each["image_id"]][2].append(row)
    return {name: (done, boxes) for name, done, boxes in images.values()}


def add_class(page, name):
    page.fill("#new-class", name)
    page.press("#new-class", "Enter")


def test_the_loop_draw_reload_train_accept(folder, visit, monkeypatch):
    truth = support.write_scenes(folder, 14)
    names = list(truth)
    with support.opened(folder) as tab:
        tab.finish({name: truth[name] for name in names[1:11]})
    monkeypatch.setattr(work, "train_model", support.train_quickly)

    page = visit("label")
    for edges in truth["00.png"]:
        drag(page, edges[:2], edges[2:])
    expect(page.locator("#saved")).to_have_text("Saved")
    page.reload()
    expect(page.locator(".box.own")).to_have_count(2)
    page.keyboard.press("Enter")
    expect(page.locator("#image-name")).to_have_text("11.png")
    drawn = [("ring", x, y, right - x, bottom - y) for x, y, right, bottom in truth["00.png"]]
    assert saved(page, folder)["00.png"] == (True, drawn)

    page.click("nav >> text=Train")
    page.click("#train")
    expect(page.locator("#train-progress")).to_contain_text("Finished", timeout=900_000)
    expect(page.locator("#figures")).to_contain_text("ring")
    with page.expect_download() as download:
        page.click("#download")
    assert load(download.value.path()).labels == ("ring",)

    page.click("#go-correct")
    expect(page.locator(".box.proposal").first).to_be_visible()
    name = page.inner_text("#image-name")
    assert name in names[11:] and name not in saved(page, folder)
    page.keyboard.press("a")
    expect(page.locator(".box.own")).to_have_count(1)
    page.keyboard.press("Enter")
    assert saved(page, folder)[name][0]
    accepted = next(each for each in read_dataset(folder / "workbench.json").images if each.name == name).xyxy
    assert len(accepted) == 1 and iou(accepted, np.array(truth[name])).max() > 0.5


def test_editing_zooming_and_undoing(folder, truth, visit):
    page = visit("label")

    def boxes():
        return saved(page, folder)["00.png"][1]

    drag(page, (40, 50), (10, 20))
    add_class(page, "cone")
    assert boxes() == [("cone", 10, 20, 30, 30)]
    drag(page, (25, 35), (65, 40))
    assert boxes() == [("cone", 50, 25, 30, 30)]
    page.keyboard.press("+")
    drag(page, (80, 55), (90, 60))
    assert boxes() == [("cone", 50, 25, 40, 35)]
    add_class(page, "post")
    for key in ("n", "2", "i", "Shift+ArrowLeft"):
        page.keyboard.press(key)
    assert boxes() == [("post", 49, 25, 40, 35, "ignored")]
    page.keyboard.press("Delete")
    assert boxes() == []

    page.keyboard.press("ArrowRight")
    for _ in range(4):
        page.keyboard.press("Control+z")
    expect(page.locator("#image-name")).to_have_text("00.png")
    assert boxes() == [("cone", 50, 25, 40, 35)]
    page.keyboard.press("Control+Shift+z")
    page.once("dialog", lambda dialog: dialog.accept("CONE"))
    page.get_by_label("Rename post").press("Enter")
    assert boxes() == [("cone", 50, 25, 40, 35)]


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


def test_the_slider_a_dropped_photo_and_the_export(folder, with_model, visit):
    page = visit("browse")
    expect(page.locator(".box.found")).to_have_count(2)
    files = page.evaluate_handle(
        """bytes => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([new Uint8Array(bytes)], "new.png"));
            return transfer;
        }""",
        list((folder / "01.png").read_bytes()),
    )
    page.dispatch_event("#stage", "drop", {"dataTransfer": files})
    expect(page.locator("#image-name")).to_have_text("new.png")
    expect(page.locator(".box.found")).to_have_count(2)
    page.fill("#threshold", "1")
    assert page.locator(".box.found").count() == 0
    with page.expect_download() as download:
        page.click("#export")
    rows = download.value.path().read_text().splitlines()
    assert len(rows) == 5 and rows[1] == "new.png,,,,,,,"


@pytest.mark.parametrize(("choice", "left"), [("#take-theirs", 10), ("#keep-mine", 70)])
def test_two_tabs_do_not_overwrite_each_other_unasked(folder, truth, visit, choice, left):
    first, second = visit("label"), visit("label")
    expect(second.locator("#picture")).to_be_visible()
    drag(first, (10, 10), (30, 30))
    theirs = saved(first, folder)
    drag(second, (70, 10), (90, 30))
    expect(second.locator("#conflict")).to_be_visible()
    assert saved(first, folder) == theirs
    second.click(choice)
    assert saved(second, folder)["00.png"][1] == [("object", left, 10, 20, 20)]


def test_an_edit_that_fails_is_shown_and_saved_later(folder, truth, visit):
    page = visit("label")
    page.route("**/api/labels", lambda route: route.abort())
    drag(page, (10, 10), (30, 30))
    expect(page.locator("#unsaved")).to_contain_text("not saved")
    page.unroute("**/api/labels")
    expect(page.locator("#saved")).to_have_text("Saved")
    assert len(saved(page, folder)["00.png"][1]) == 1


@pytest.mark.skipif(os.name == "nt", reason="it refuses such names")
def test_names_stay_text(folder, truth, visit, monkeypatch):
    monkeypatch.setattr(work, "train_model", support.refuse)
    (folder / "00.png").rename(folder / "0<b>x.png")
    page = visit("label")
    page.fill("#search", "<b>")
    page.click(".tile")
    expect(page.locator("#image-name")).to_have_text("0<b>x.png")
    add_class(page, "<b>ring</b>")
    drag(page, (10, 10), (50, 50))
    page.keyboard.press("d")
    expect(page.locator(".tag")).to_have_text("<b>ring</b>")
    page.click("nav >> text=Train")
    page.click("#train")
    expect(page.locator("#train-progress")).to_have_text("Too few <b>boxes</b>.")
    expect(page.locator("#train-classes")).to_contain_text("<b>ring</b>")
    assert page.locator("b").count() == 0


def test_a_large_folder_costs_one_screen_of_thumbnails(folder, truth, visit):
    for number in range(2000):
        os.link(folder / "00.png", folder / f"copy{number:04}.png")
    page = visit("label")
    expect(page.locator("#gallery-count")).to_contain_text("2,003 images")
    page.eval_on_selector("#scroller", "node => node.scrollTop = node.scrollHeight")
    page.click(".tile[title='copy1999.png']")
    expect(page.locator("#image-name")).to_have_text("copy1999.png")
    assert page.locator(".tile").count() < 20

"""Boxes and classes in one tab."""

import json
import os

import pytest

import detector
from detector.io.labels.reading import read_dataset
from detector.web import work
from tests.web import support
from tests.web.browser.gestures import (
    add_class,
    change_class,
    drag,
    expect,
    expect_classes,
    prepare,
    press,
    saved,
)
from tests.web.support import box


def test_editing_zooming_and_undoing(folder, truth, visit):
    page = visit("label")

    def boxes():
        return saved(page, folder)["00.png"][1]

    drag(page, (40, 50), (10, 20))
    add_class(page, "cone")
    expect_classes(page, "cone")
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
    change_class(page, "Rename post", "CONE")
    expect_classes(page, "cone")
    assert boxes() == [("cone", 50, 25, 40, 35)]


def test_no_action_fires_twice(folder, visit):
    support.write_scenes(folder, 4)
    prepare(folder, {"00.png": [box([x, 10, x + 20, 30]) for x in (10, 40, 70)]})
    page = visit("label")
    expect(page.locator(".box.own")).to_have_count(3)
    page.get_by_label("Delete the box").first.dblclick(delay=60)
    page.dblclick("#finish", delay=60)
    expect(page.locator("#image-name")).to_have_text("01.png")
    expect(page.locator("#picture")).to_be_visible()
    # The second Enter comes when the next image is there, yet 0.2 s after the first by its own time.
    page.evaluate(
        """async () => {
            const [first, second] = [0, 200].map((value) => Object.defineProperty(
                new KeyboardEvent("keydown", { key: "Enter", bubbles: true }), "timeStamp", { value },
            ));
            document.body.dispatchEvent(first);
            do await new Promise(requestAnimationFrame);
            while (document.querySelector("#picture").hidden);
            document.body.dispatchEvent(second);
        }"""
    )
    left = [("ring", 40, 10, 20, 20), ("ring", 70, 10, 20, 20)]
    assert saved(page, folder) == {"00.png": (True, left), "01.png": (True, [])}


def test_classes_are_chosen_filtered_removed_and_kept_by_the_server(folder, truth, visit):
    prepare(folder, {"01.png": [box([5, 5, 25, 25])], "02.png": [box([5, 5, 25, 25], "cone")]}, done=True)
    page = visit("label")
    drag(page, (10, 10), (30, 30))
    press(page, "2")
    drag(page, (50, 10), (70, 30))
    add_class(page, "arch")
    before = saved(page, folder)
    assert [row[0] for row in before["00.png"][1]] == ["ring", "cone"]

    page.select_option("#class-filter", "cone")
    expect(page.locator(".tile")).to_have_text(["200.png", "✓02.png"])
    page.select_option("#filter", "done")
    expect(page.locator(".tile")).to_have_text(["✓02.png"])

    change_class(page, "Remove ring")
    expect_classes(page, "cone", "arch")
    assert read_dataset(folder).counts() == {"cone": 2}
    page.click("#undo")
    expect_classes(page, "ring", "cone", "arch")
    assert {name: sorted(boxes) for name, (_, boxes) in saved(page, folder).items()} == {
        name: sorted(boxes) for name, (_, boxes) in before.items()
    }
    page.evaluate("localStorage.clear()")
    page.reload()
    expect_classes(page, "ring", "cone", "arch")


def test_a_renamed_class_never_splits(folder, with_model, visit):
    prepare(folder, {"02.png": [box([5, 5, 25, 25])]}, done=True)
    page = visit("correct")
    expect(page.locator(".box.proposal").first).to_be_visible()
    change_class(page, "Rename ring", "hoop")
    expect(page.locator(".proposal .tag").first).to_contain_text("hoop")
    press(page, "a")
    saved(page, folder)
    assert read_dataset(folder).counts() == {"hoop": 2}
    press(page, "Control+z", "Control+z")
    expect_classes(page, "ring")
    drag(page, (1, 1), (12, 12))
    expect_classes(page, "ring")
    saved(page, folder)
    assert read_dataset(folder).counts() == {"ring": 2}


def test_a_nudge_leaves_an_imported_set_as_it_was(folder, truth, ring_model, visit):
    for name, boxes in truth.items():
        lines = [f"0 {(a + c) / 272} {(b + d) / 176} {(c - a) / 136} {(d - b) / 88}" for a, b, c, d in boxes]
        (folder / name).with_suffix(".txt").write_text("\n".join(lines))
    (folder / "classes.txt").write_text("ring")
    page = visit("label")
    expect(page.locator(".box.own")).to_have_count(2)
    press(page, "n", "Shift+ArrowLeft")
    assert [done for done, _ in saved(page, folder).values()] == [True] * 3
    assert detector.evaluate(ring_model, folder, jobs=1).images == 3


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
    page.once("dialog", lambda dialog: dialog.accept())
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
    expect(page.locator("#gallery-count")).to_contain_text("0 done")  # its labels came after the page
    drag(page, (10, 10), (30, 30))
    assert list(saved(page, folder)) == ["copy1999.png"]


def test_pressing_a_box_in_a_zoomed_image_does_not_move_the_view(folder, truth, visit):
    page = visit("label")
    drag(page, (88, 30), (120, 50))
    press(page, "Escape", "+", "+")
    drag(page, (92, 40), (88, 40))
    assert saved(page, folder)["00.png"][1] == [("object", 84, 30, 32, 20)]


def test_undoing_keeps_classes_apart_and_a_model_with_its_own(folder, with_model, visit):
    prepare(folder, {"01.png": [box([5, 5, 25, 25])], "02.png": [box([5, 5, 25, 25], "cone")]}, done=True)
    page = visit("correct")
    proposed = page.locator(".proposal .tag").first
    change_class(page, "Rename ring", "hoop")
    expect_classes(page, "hoop", "cone")
    for button, answer in (("Remove hoop", ""), ("Rename hoop", "cone")):
        change_class(page, button, answer)
        expect_classes(page, "cone")
        expect(page.locator("#proposals")).to_contain_text(answer or "None is left")
        press(page, "Control+z")
        expect(proposed).to_contain_text("hoop")

    other = visit("label")
    add_class(other, "ring")
    drag(other, (1, 1), (12, 12))
    expect_classes(page, "hoop", "cone", "ring")
    saved(other, folder)
    page.bring_to_front()
    press(page, "Control+z")
    expect_classes(page, "ring 2", "cone", "ring")
    expect(proposed).to_contain_text("ring 2")
    assert read_dataset(folder).counts() == {"cone": 1, "ring": 1, "ring 2": 1}


def test_an_imported_set_keeps_its_classes_flags_and_absent_photos(folder, truth, visit):
    names = [f"class {number}" for number in range(9)]
    boxes = [
        {"image_id": n, "category_id": 0, "bbox": [10, 10, 4, 4], "attributes": {"difficult": 1}}
        for n in (0, 1)
    ]
    images = [{"id": number, "file_name": name} for number, name in enumerate(truth)]
    kinds = [{"id": number, "name": name} for number, name in enumerate(names)]
    (folder / "a.json").write_text(json.dumps({"images": images, "annotations": boxes, "categories": kinds}))
    page, questions = visit("label"), []
    expect_classes(page, *names)
    expect(page.locator("#classes li").last).to_be_in_viewport()
    change_class(page, "Rename class 0", "hoop")
    expect_classes(page, "hoop", *names[1:])
    expect(page.locator("#existing")).to_contain_text("3 images came with COCO")
    press(page, "n")
    drag(page, (11, 11), (21, 11))  # near its corner, where no handle may be in the way
    assert saved(page, folder)["00.png"][1] == [("hoop", 20, 10, 4, 4, "ignored")]
    assert [each.difficult.tolist() for each in read_dataset(folder).images if each.name == "00.png"] == [
        [True]
    ]

    (folder / "01.png").rename(folder.with_name("away.png"))
    page.reload()
    page.once("dialog", lambda dialog: questions.append(dialog.message) or dialog.dismiss())
    page.hover("#classes li")
    page.click("[title='Remove hoop']")
    assert "2 boxes" in questions[0] and "1 box on photos that were moved away" in questions[0]


def test_keys_work_on_any_keyboard_and_after_any_control(folder, truth, server, visit):
    page = visit("label")
    drag(page, (10, 10), (30, 30))
    page.fill("#new-class", "cone")
    press(page, "Escape")
    expect(page.locator("#new-class")).to_have_value("")
    page.get_by_label("Delete the box").focus()
    press(page, " ")
    expect(page.locator("#stage")).to_be_focused()
    page.dispatch_event("#stage", "keydown", {"key": "я", "code": "KeyZ", "ctrlKey": True})
    expect(page.locator(".box.own")).to_have_count(1)
    saved(page, folder)

    page.click("nav >> text=Browse")
    page.focus("#export-format")
    press(page, "ArrowRight")
    expect(page.locator("#image-name")).to_have_text("01.png")
    assert page.input_value("#export-format") == "csv"
    expect(page.locator("#picture")).to_be_visible()
    before = page.locator("#stage").bounding_box()
    server.stop()
    expect(page.locator("#alarm")).to_be_visible()
    assert page.locator("#stage").bounding_box() == before

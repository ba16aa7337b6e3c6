"""What a user does on the page, and what that leaves in the label file."""

import json
from contextlib import contextmanager

import numpy as np
import pytest

from tests.web import support

expect = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed").expect

WIDTH = 136


def move_to(page, point, steps=1):
    """To a point of the image."""
    expect(page.locator("#picture")).to_be_visible()
    frame = page.locator("#picture").bounding_box()
    x, y = np.array(point) * frame["width"] / WIDTH + [frame["x"], frame["y"]]
    page.mouse.move(round(x), round(y), steps=steps)


@contextmanager
def dragging(page, start, end):
    move_to(page, start)
    page.mouse.down()
    move_to(page, end, steps=2)
    yield
    page.mouse.up()


def drag(page, start, end):
    with dragging(page, start, end):
        pass


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def add_class(page, name):
    page.fill("#new-class", name)
    page.press("#new-class", "Enter")


def change_class(page, button, answer=""):
    page.once("dialog", lambda dialog: dialog.accept(answer))
    page.hover(f"#classes li:has([title='{button}'])")
    page.focus(f"#classes [title='{button}']")  # so it stays in sight if the list moves from under the mouse
    page.click(f"#classes [title='{button}']")


def expect_classes(page, *names):
    expect(page.locator("#classes bdi")).to_have_text(list(names))


@contextmanager
def cut_off(page, requests):
    """Meanwhile these requests of the page are lost. Without its news, a tab is stale."""
    page.route(f"**/api/{requests}*", lambda route: route.abort())
    yield
    page.unroute(f"**/api/{requests}*")


def prepare(folder, boxes, done=False):
    with support.opened(folder) as tab:
        for name, drawn in boxes.items():
            tab.save(name, boxes=drawn, done=done).raise_for_status()


def saved(page, folder):
    """For each image in the label file: whether it is done, and its boxes to the nearest pixel."""
    expect(page.locator("#saved")).to_have_text("Saved")
    coco = json.loads((folder / "workbench.json").read_text())
    names = {kind["id"]: kind["name"] for kind in coco["categories"]}
    images = {image["id"]: (image["file_name"], image.get("done", True), []) for image in coco["images"]}
    for each in coco["annotations"]:
        row = (names[each["category_id"]], *map(round, each["bbox"]), *["ignored"] * each["iscrowd"])
        images[each["image_id"]][2].append(row)
    return {name: (done, boxes) for name, done, boxes in images.values()}

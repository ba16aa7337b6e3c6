"""Training, its history, and comparing."""

import json

import numpy as np

from detector.io.labels.reading import read_dataset
from detector.model import load
from detector.scanning.boxes import iou
from detector.web import work
from tests.web import support
from tests.web.browser.gestures import cut_off, drag, expect, prepare, press, saved
from tests.web.support import box


def test_the_loop_draw_reload_train_accept(folder, visit, monkeypatch, download):
    truth = support.write_scenes(folder, 14)
    names = list(truth)
    with support.opened(folder) as tab:
        tab.finish({name: truth[name] for name in names[1:11]})
    monkeypatch.setattr(work, "train_model", support.train_quickly)

    page = visit("label")
    for edges in truth["00.png"]:
        drag(page, edges[:2], edges[2:])
    saved(page, folder)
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
    file = download(page, "#download")
    assert load(file).labels == ("ring",)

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


def test_old_stands_beside_new_and_the_user_can_go_back(folder, instant_training, visit):
    truth = support.write_scenes(folder, 10)
    names = list(truth)
    prepare(folder, {name: list(map(box, truth[name])) for name in names[:5]}, done=True)
    prepare(folder, {name: list(map(box, truth[name])) for name in names[5:]})
    page, warnings = visit("train"), []
    page.once("dialog", lambda dialog: warnings.append(dialog.message) or dialog.accept())
    page.dblclick("#train")
    expect(page.locator("#verdict")).to_contain_text("on 1 held-out image")
    assert "ring is on 5 done images" in warnings[0]
    page.click("text=Mark them all as done")
    expect(page.locator("#cautions")).to_contain_text("out of date")
    page.click("text=Options")
    page.uncheck("#mirror")
    page.click("#train")
    expect(page.locator("#verdict")).to_contain_text("As good as model 1")
    expect(page.locator("#verdict")).to_contain_text("the same 2 held-out images")
    expect(page.locator("#history tr").nth(1)).to_contain_text("10no mirroring")
    expect(page.locator("#curve circle:not(.stale)")).to_have_count(2)

    page.get_by_label("Use model 1").click()
    expect(page.locator("#model-title")).to_have_text("Model 1 is in use")
    assert load(folder / "workbench.safetensors").training["options"].startswith("{'mirror': True")
    (folder / "workbench.safetensors").write_bytes(b"junk")
    expect(page.locator("#model-damage")).to_contain_text("workbench.safetensors")
    page.get_by_label("Use model 2").click()
    expect(page.locator("#model-title")).to_have_text("Model 2 is in use")


def test_background_training_waits_for_the_next_image(folder, with_model, instant_training, visit):
    truth = support.write_scenes(folder, 13)
    prepare(folder, {name: list(map(box, boxes)) for name, boxes in list(truth.items())[:9]}, done=True)
    page, asked = visit("correct"), set()
    page.on("request", lambda sent: "detections" in sent.url and asked.add(sent.url))
    page.check("#retrain-here")
    expect(page.locator("#retrain-note")).to_have_text("Next after 1 more image.")
    expect(page.locator(".box.proposal").first).to_be_visible()
    press(page, "Shift+A", "Enter")
    expect(page.locator("#model-waiting")).to_be_visible()
    expect(page.locator("#model option:checked")).to_have_text("Your model (1)")
    expect(page.locator("#retrain-note")).to_have_text("Next after 5 more images.")
    before = set(asked)
    assert len(before) <= 1
    press(page, "Shift+A", "Enter")
    expect(page.locator("#model option:checked")).to_have_text("Your model (2)")
    expect(page.locator(".box.proposal").first).to_be_visible()
    assert len(asked - before) == 1


def test_a_job_outlasts_lost_requests_and_can_be_cancelled(folder, truth, visit, monkeypatch):
    monkeypatch.setattr(work, "train_model", support.work_for_ever)
    prepare(folder, {"00.png": [box([5, 5, 25, 25])]}, done=True)
    page = visit("train")
    page.once("dialog", lambda dialog: dialog.accept())
    page.click("#train")
    expect(page.locator("#train-progress")).to_contain_text("33% · about")
    with cut_off(page, "news"):
        expect(page.locator("#alarm")).to_contain_text("does not answer")
        expect(page.locator("#train-progress")).to_contain_text("33%")
        expect(page.locator("#cancel-train")).to_be_visible()
    expect(page.locator("#alarm")).to_be_hidden()
    page.click("#cancel-train")
    expect(page.locator("#train-progress")).to_have_text("Cancelled.")


def test_the_reports_link_trains_the_winner(folder, instant_training, visit):
    truth = support.write_scenes(folder, 8)
    prepare(folder, {name: list(map(box, boxes)) for name, boxes in truth.items()}, done=True)
    page = visit("compare")
    page.fill("#compare-features", "pixels")
    page.click("#compare")
    expect(page.locator("#compare-progress")).to_contain_text("Finished", timeout=900_000)
    report = page.frame_locator("#report")
    expect(report.locator("body")).to_contain_text("pixels")
    winner = folder / ".workbench/comparison/winner.json"  # on such easy images, the default always wins
    winner.write_text(json.dumps(json.loads(winner.read_text()) | {"features": "pixels"}))
    expect(page.locator("#stale-report")).to_be_hidden()
    prepare(folder, {"00.png": [box([1, 1, 9, 9])]})
    expect(page.locator("#stale-report")).to_be_visible()
    report.locator("a[href='#train']").click()
    expect(page.locator("#model-title")).to_have_text("Model 1 is in use")
    expect(page.locator("#history")).to_contain_text("pixels")
    assert "'features': 'pixels'" in load(folder / "workbench.safetensors").training["options"]


def test_a_worse_model_waits_and_the_page_says_what_its_figures_cover(
    folder, with_model, instant_training, visit
):
    truth = support.write_scenes(folder, 6)
    boxes = {name: list(map(box, each)) for name, each in truth.items()}
    prepare(folder, boxes | {"05.png": [box([1, 1, 20, 20], "face")]}, done=True)
    load("face").save(folder.with_name("next.safetensors"))
    page = visit("train")
    page.once("dialog", lambda dialog: dialog.accept())
    page.click("#train")
    expect(page.locator("#held-back")).to_contain_text("Model 2 was not put to use: it does not know ring.")
    expect(page.locator("#model-title")).to_have_text("Model 1 is in use")
    page.click("text=Use it anyway")
    expect(page.locator("#verdict")).to_contain_text("Worse than model 1: AP 0.00 against")
    expect(page.locator("#verdict")).to_contain_text("for ring only. None of them shows face")
    expect(page.locator("#advice")).to_contain_text("AP is weak for ring")

    record = folder / ".workbench/models/2.json"
    advice = ["If your objects have no upright, train with --rotate 180."]
    record.write_text(json.dumps(json.loads(record.read_text()) | {"advice": advice}))
    page.reload()
    page.click("text=Train with turns of 180°")
    expect(page.locator("#history tr").nth(1)).to_contain_text("turns 180°")
    assert "--" not in page.inner_text("#trained")

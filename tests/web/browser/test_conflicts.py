"""Two tabs, a photo that changes, and a server that goes away."""

import shutil

from PIL import Image

from detector.io.labels.reading import read_dataset
from tests.web import support
from tests.web.browser.gestures import (
    change_class,
    cut_off,
    drag,
    dragging,
    expect,
    expect_classes,
    prepare,
    press,
    saved,
)
from tests.web.support import box

THREE = {"00.png": [box([x, 10, x + 20, 30]) for x in (10, 40, 70)]}


def corners(page, folder):
    return sorted(row[1:3] for row in saved(page, folder)["00.png"][1])


def test_edits_to_different_boxes_merge_and_only_a_clash_asks(folder, truth, visit):
    prepare(folder, THREE)
    first, second = visit("label"), visit("label")
    with dragging(second, (50, 20), (50, 50)):
        first.get_by_label("Delete the box").first.click()
        expect(second.locator(".box.own")).to_have_count(2)
    assert corners(second, folder) == [(40, 40), (70, 10)]

    with cut_off(second, "news"):
        drag(first, (100, 50), (120, 70))
        saved(first, folder)
        drag(second, (50, 50), (20, 50))
        assert corners(second, folder) == [(10, 40), (70, 10), (100, 50)]
        press(second, "Control+z")
        assert corners(second, folder) == [(40, 40), (70, 10), (100, 50)]

        drag(first, (80, 20), (90, 20))
        saved(first, folder)
        drag(second, (80, 20), (80, 30))
        expect(second.locator("#conflict")).to_be_visible()
        press(second, "Enter", "Escape", "Escape")
        second.click("#take-theirs")
        assert corners(second, folder) == [(40, 40), (80, 10), (100, 50)]
        press(second, "Control+z")
        assert corners(second, folder) == [(40, 40), (70, 20), (100, 50)]


def test_a_stale_tab_renames_every_box_and_marks_only_what_it_saw(folder, truth, visit):
    prepare(folder, THREE | {"01.png": [box([5, 5, 25, 25])]})
    first, stale = visit("label"), visit("train")
    # Its polls are lost, until the click that would act on what it last saw.
    stale.evaluate(
        """() => {
            const send = fetch;
            let isStale = true;
            window.fetch = (...parts) => (isStale ? Promise.reject() : send(...parts));
            addEventListener("click", ({ target }) => (isStale = !target.matches("button")), true);
        }"""
    )
    first.get_by_label("Delete the box").first.click()
    saved(first, folder)
    stale.click("text=Mark them all as done")
    assert [done for done, _ in saved(stale, folder).values()] == [False, True]

    stale.click("nav >> text=Label")
    first.click(".tile[title='02.png']")
    drag(first, (10, 10), (30, 30))
    saved(first, folder)
    with cut_off(first, "news"):
        change_class(stale, "Rename ring", "hoop")
        expect_classes(stale, "hoop")
        drag(first, (50, 10), (70, 30))
        saved(first, folder)
    assert read_dataset(folder).counts() == {"hoop": 5}


def test_an_edit_waits_for_its_own_folder(folder, truth, server, visit):
    other = shutil.copytree(folder, folder.with_name("other"))
    page = visit("label")
    expect(page.locator("#picture")).to_be_visible()
    server.stop()
    drag(page, (10, 10), (30, 30))
    press(page, "ArrowRight")
    expect(page.locator("#alarm")).to_contain_text("not saved")
    expect(page.locator("#stage-message")).to_contain_text("does not answer")
    server.start(other)
    expect(page.locator("#alarm")).to_contain_text("another folder")
    server.stop()
    server.start(folder)
    assert corners(page, folder) == [(10, 10)] and not (other / "workbench.json").exists()
    expect(page.locator("#picture")).to_be_visible()
    expect(page.locator("#alarm")).to_be_hidden()


def test_a_save_whose_answer_never_comes_times_out_and_is_no_conflict(folder, truth, visit):
    page = visit("label")
    page.evaluate(
        """() => {
            const send = fetch;
            window.fetch = async (address, options) => {
                const answer = await send(address, options);
                if (options.method !== "PUT" || window.giveUp) return answer;
                window.giveUp = () => options.signal.dispatchEvent(new Event("abort"));
                return new Promise((_, fail) => (options.signal.onabort = fail));
            };
        }"""
    )
    drag(page, (10, 10), (30, 30))
    drag(page, (20, 20), (50, 20))
    support.wait_until(lambda: page.evaluate("Boolean(window.giveUp)"))
    page.evaluate("giveUp()")
    assert corners(page, folder) == [(40, 10)]


def test_another_photo_under_the_same_name_inherits_nothing(folder, with_model, visit):
    prepare(folder, THREE, done=True)
    page, browsing = visit("label"), visit("browse")
    expect(page.locator(".box.own")).to_have_count(3)
    expect(browsing.locator(".box.found")).to_have_count(2)
    Image.new("RGB", (136, 88)).save(folder / "00.png")
    expect(page.locator("#replaced")).to_contain_text("00.png has changed")
    expect(page.locator("#picture")).to_be_visible()
    assert page.locator(".box.own").count() == 0 and not page.is_checked("#is-done")
    expect(browsing.locator("#found")).to_have_text("Nothing at this threshold.")
    page.click("text=Use the old labels")
    assert len(corners(page, folder)) == 3 and read_dataset(folder).counts() == {"ring": 3}


def test_a_question_waits_for_the_box_that_is_being_drawn(folder, truth, visit):
    prepare(folder, THREE)
    page, held = visit("label"), []
    with cut_off(page, "news"):
        expect(page.locator(".box.own")).to_have_count(3)
        prepare(folder, {"00.png": THREE["00.png"][1:]})
        page.route("**/api/labels", lambda route: held.append(route), times=1)
        drag(page, (20, 20), (20, 50))
        with dragging(page, (100, 50), (120, 70)), page.expect_response("**/api/labels"):
            held[0].continue_()
        page.click("#keep-mine")
        assert corners(page, folder) == [(10, 40), (40, 10), (70, 10), (100, 50)]


def test_a_removal_whose_answer_is_lost_is_still_the_step_that_is_undone(folder, truth, visit):
    prepare(folder, THREE)
    page = visit("label")
    drag(page, (100, 50), (120, 70))
    before = corners(page, folder)
    page.evaluate(
        """() => {
            const send = fetch;
            window.fetch = async (address, options) => {
                const answer = await send(address, options);
                if (!address.includes("retire") || window.lose) return answer;
                return new Promise((_, fail) => (window.lose = fail));
            };
        }"""
    )
    change_class(page, "Remove ring")
    expect_classes(page)
    press(page, "Control+z")
    page.evaluate("lose()")
    expect(page.locator(".box.own")).to_have_count(4)
    assert corners(page, folder) == before and "not changed" not in page.inner_text("#toast")

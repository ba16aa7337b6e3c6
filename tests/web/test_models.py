"""The kept models and their figures."""

import multiprocessing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import detector
from detector.web.class_list import ClassList
from detector.web.entries import Entry, Labels
from detector.web.held_out import with_new_images
from tests.web.support import Tab, box, opened, write_scenes


def run(tab, job, **options):
    tab.http.post(f"/api/{job}", json=options).raise_for_status()
    assert tab.ended_job().get("error") is None
    return tab.kept_models()


def held_out(tab):
    ids = tab.http.get("/api/standing").json()["held_out"]
    return {name for name, photo_id in tab.ids.items() if photo_id in ids}


def test_every_model_is_kept_and_scored_on_the_same_unseen_images(folder, instant_training, ring_model):
    truth = write_scenes(folder, 10)
    names, in_use = list(truth), folder / "workbench.safetensors"
    truth = {name: [*boxes, [0, 0, 20, 20]] for name, boxes in truth.items()}  # so that the AP is not 1
    ring_model.save(in_use)
    from_elsewhere = in_use.read_bytes()
    with opened(folder) as tab:
        tab.finish({name: truth[name] for name in names[:5]})
        run(tab, "train")
        first, workers = held_out(tab), multiprocessing.active_children()
        tab.finish({name: truth[name] for name in names[5:]})
        assert tab.http.get("/api/standing").json()["scoring"] != tab.kept_models()[2]["scores"]["basis"]
        models = run(tab, "train", mirror=False)
        second = held_out(tab)
        assert multiprocessing.active_children() == workers

        assert (len(first), len(second)) == (1, 2) and first < second
        assert set(models[3]["advice"]) == set(names) - second
        assert [models[n]["images"] for n in (1, 2, 3)] == [None, 5, 10] and not models[3]["options"][
            "mirror"
        ]
        expected = detector.evaluate(ring_model, [(folder / n, truth[n], ["ring"] * 3) for n in second]).ap
        assert [model["scores"]["ap"] for model in models.values()] == pytest.approx([expected] * 3)
        assert 0 < expected < 1

        tab.http.patch("/api/classes", json={"old": "ring", "new": "hoop"})
        tab = Tab(tab.http)
        name = min(second)
        tab.save(name, boxes=[*tab.entry(name)["boxes"], box([50, 50, 70, 70], "new")], done=True)
        scores = run(tab, "score")[2]["scores"]
        assert {name: each["ap"] for name, each in scores["classes"].items()} == {"hoop": expected, "new": 0}

        tab.http.post("/api/models/1/use").raise_for_status()
        assert in_use.read_bytes() == from_elsewhere
        (folder / ".workbench/models/2.safetensors").write_bytes(b"junk")
        (folder / ".workbench/models/3.json").write_bytes(b"junk")
        assert "2.safetensors is damaged" in tab.http.post("/api/models/2/use").json()["error"]
        assert tab.http.post("/api/models/3/use").is_success


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["", "a", "b"]), max_size=40), st.integers(1, 9))
def test_a_fifth_of_each_class_is_held_out_for_good(labels, step):
    entries = [
        Entry(Labels(boxes=[box([1, 1, 9, 9], label)] if label else [], done=True)) for label in labels
    ]
    sides = {}
    for count in [*range(0, len(labels), step), len(labels)]:
        before, sides = sides, with_new_images(sides, {str(n): entries[n] for n in range(count)})
        assert before.items() <= sides.items()
    for label in ("", "a", "b"):
        assert (
            sum(sides[str(n)] for n, each in enumerate(labels) if each == label) == labels.count(label) // 5
        )


def test_former_names_lead_to_present_ones():
    classes = ClassList(names=("a", "b", "c")).renaming("a", "x").renaming("x", "c").renaming("b", None)
    assert (classes.names, [classes.present_name(name) for name in "axbc"]) == (("c",), ["c", "c", None, "c"])
    assert classes.renaming("c", "a").present_name("a") == classes.including("a").present_name("a") == "a"

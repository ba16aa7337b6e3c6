"""The kept models and their figures."""

import multiprocessing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from squares import SquareFinder, scene

import detector
from detector.base.progress import silent
from detector.io.labels.reading import read_dataset
from detector.io.model_file import encode
from detector.scanning.detections import Detections
from detector.web.class_list import ClassList
from detector.web.entries import Entry, Labels
from detector.web.held_out import assign_sides, is_one_scene, with_new_images
from detector.web.history import History, Scores
from detector.web.places import Places
from detector.web.scoring import score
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
        assert tab.http.get("/api/standing").json()["training"] != tab.kept_models()[2]["basis"]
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

        tab.change_class("name", id="ring", name="hoop", renames=True)
        tab = Tab(tab.http)
        name = min(second)
        tab.save(name, boxes=[*tab.entry(name)["boxes"], box([50, 50, 70, 70], "new")], done=True)
        scores = run(tab, "score")[2]["scores"]
        assert {name: each["ap"] for name, each in scores["classes"].items()} == {"ring": expected, "new": 0}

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


def test_a_class_keeps_its_id_and_names_never_merge_two():
    classes = ClassList().naming("abc").having("a", "x").naming(["a"])
    assert classes.names == {"a": "x", "b": "b", "c": "c", "a\t2": "a"}
    assert classes.having("a", "a").names["a"] == "a 2"
    classes = classes.retiring("a", "b").retiring("b", "c")
    assert [classes.present("a"), classes.retiring("c", None).present("a")] == ["c", None]


def scored(ap, basis="same"):
    return {"scores": Scores(basis=basis, images=1, ap=ap, classes={})}


def test_a_model_takes_over_only_if_it_is_no_worse_and_none_was_chosen(folder, truth, ring_model):
    history, classes = History(Places(folder, folder)), ClassList().naming(["ring"])

    def add(facts, **names):
        model = ring_model.revised(names, {"ring": 0.1 + len(history.records()) / 100})
        history.add(encode(model.to_record()), classes, facts)
        return history.in_use()

    assert [add(scored(ap)) for ap in (0.6, 0.5, 0.6)] == [1, 1, 3]
    assert [add(scored(1), ring="cone"), add(scored(1, "other images")), add({})] == [3, 3, 3]
    history.use(1, classes)
    assert add(scored(0.9)) == 1 and history.records()[7].held_back == "you chose model 1"
    history.use(7, classes)
    assert add(scored(0.9)) == 8


def test_merged_classes_are_scored_as_one_and_an_object_counts_once():
    class Twice(SquareFinder):
        def detect_many(self, images, threshold):
            for found in map(self.detect, images):
                yield Detections.merge([found, replace(found, labels=np.full(len(found), "echo"))])

    model = Twice()
    model.labels, model.thresholds = (*model.labels, "echo"), model.thresholds | {"echo": 0.5}
    truth = [(scene([(4, 4, 16)], [(40, 4, 16)]), [[4, 4, 20, 20], [40, 4, 56, 20]], ["spot"] * 2)]
    own, classes = dict.fromkeys(model.labels, "red"), ClassList(names={"red": "spot"})
    scores = score(model, own, read_dataset(truth).images, classes, "", silent)
    assert scores.classes == {"red": {"objects": 2, "ap": 1, "precision": 1, "recall": 1}}


@pytest.mark.parametrize("clips", [1, 4])
def test_frames_of_a_clip_stay_on_one_side_unless_there_is_no_other_clip(folder, clips):
    folder.mkdir()
    entries = {}
    for clip, photo in enumerate(sorted(Path(__file__).parents[2].glob("data/samples/*.jpg"))[:clips]):
        for frame in range(20 // clips):
            Image.open(photo).resize((200, 200)).crop((frame, 0, 170 + frame, 200)).save(
                folder / f"{clip}-{frame:02}.bmp"
            )
            entries[f"{clip}-{frame:02}.bmp"] = Entry(Labels(boxes=[box([1, 1, 9, 9])], done=True))
    places = Places(folder, folder)
    assign_sides(
        places, {name: entry for name, entry in entries.items() if clips == 1 or name < name[:2] + "03"}
    )
    held = sorted(name for name, is_held in assign_sides(places, entries).items() if is_held)
    assert is_one_scene(places, entries) == (clips == 1)
    assert len({name[0] for name in held}) == 1 and len(held) == (4 if clips == 1 else 5)
    assert np.ptp([int(name[2:4]) for name in held]) == len(held) - 1


def test_a_download_has_the_present_names(with_model, tab, tmp_path):
    tab.save("00.png", boxes=[box([1, 1, 9, 9])])
    tab.change_class("name", id="ring", name="hoop", renames=True).raise_for_status()
    (tmp_path / "a.safetensors").write_bytes(tab.http.get("/api/model").content)
    assert detector.load(tmp_path / "a.safetensors").labels == ("hoop",)

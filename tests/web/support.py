"""Folders to open, a client for the server, and jobs that a spawned process can import."""

import os
import time
from contextlib import contextmanager
from unittest import mock

import shapes
from PIL import Image

import detector
from detector.base.errors import DetectorError
from detector.web import work


def write_scenes(folder, count):
    """Returns each file's boxes."""
    folder.mkdir(parents=True, exist_ok=True)
    truth = {}
    for number, (pixels, boxes, _) in enumerate(shapes.scenes(count, first_seed=100)):
        Image.fromarray(pixels).save(folder / f"{number:02}.png")
        truth[f"{number:02}.png"] = boxes.tolist()
    return truth


def box(xyxy, label="ring", ignored=False):
    return {
        "id": "-".join(map(str, xyxy)),
        "label": label,
        "xyxy": list(xyxy),
        "ignored": ignored,
        "difficult": False,
    }


def without_ids(boxes):
    return [{key: box[key] for key in ("label", "xyxy", "ignored")} for box in boxes]


class Tab:
    """What one page knows, and its requests."""

    def __init__(self, http):
        self.http = http
        self.overview = http.get("/api/overview").json()
        http.headers["X-Folder"] = self.overview["folder_id"]
        self.overview |= http.get("/api/details").json()
        self.ids = {image["name"]: image["id"] for image in self.overview["images"]}
        self.versions = {image["name"]: image["version"] for image in self.overview["images"]}
        self.entries = self.overview["entries"]

    def entry(self, name):
        return self.entries.get(self.ids[name], self.overview["blank"])

    def change(self, name, **labels):
        base = self.entry(name)["revision"]
        return {self.ids[name]: {"base": base, "version": self.versions.get(name, ""), "labels": labels}}

    def save(self, name, **labels):
        response = self.http.put("/api/labels", json=self.change(name, **labels))
        if response.is_success:
            self.entries |= response.json()["entries"]
        return response

    def finish(self, truth):
        for name, boxes in truth.items():
            self.save(name, boxes=[box(each) for each in boxes], done=True).raise_for_status()

    def change_class(self, change, **body):
        return self.http.put(f"/api/classes/{change}", json=body)

    def class_names(self):
        return [name for _, name in self.news()["classes"]["names"]]

    def news(self):
        return self.http.get("/api/news").json()

    def kept_models(self):
        return {model["number"]: model for model in self.news()["models"] if "number" in model}

    def job(self):
        return self.news()["job"]

    def ended_job(self):
        wait_until(lambda: self.job()["state"] != "running")
        return self.job()


@contextmanager
def opened(folder, *models):
    from fastapi.testclient import TestClient

    from detector.web.server import make_app
    from detector.web.workbench import Workbench

    with TestClient(make_app(Workbench(folder, models)), base_url="http://127.0.0.1:8470") as http:
        yield Tab(http)


def wait_until(condition):
    """The limit is only there to end a hang."""
    deadline = time.monotonic() + 900
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def train_quickly(task, progress):
    """The real job, on a small plan."""
    from detector.learning import trainer

    trainer.recipe_for = shapes.quick_recipe
    return work.train_model(task, progress)


def train_instantly(task, progress):
    """The real job, but its model is the file beside the folder, with a note of what it was given."""

    def train(dataset, progress, **options):
        model = detector.load(task.places.folder.with_name("next.safetensors"))
        model.training = {"advice": [image.name for image in dataset.images], "options": str(options)}
        return model

    with mock.patch.object(detector, "train", train):
        return work.train_model(task, progress)


def work_for_ever(task, progress):
    progress("waiting", 0, 3)
    progress("waiting", 1, 3)
    time.sleep(3600)


def train_and_wait(task, progress):
    train_instantly(task, progress)
    work_for_ever(task, progress)


def refuse(task, progress):
    raise DetectorError("Too few <b>boxes</b>.")


def crash(task, progress):
    os._exit(9)

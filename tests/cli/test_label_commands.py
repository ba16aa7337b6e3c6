"""`detector convert`, `info` and `evaluate`."""

import base64
import io
import json
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import label_samples as samples
import numpy as np
import pytest
from PIL import Image
from squares import SquareFinder, save, scene

import detector
from detector.cli import detect_plan, main
from detector.io.labels.reading import read_dataset


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder, with the stand-in model."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(detect_plan, "load", SquareFinder)
    monkeypatch.setattr("detector.model.load", SquareFinder)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        return subprocess.CompletedProcess(arguments, stop.value.code, *capsys.readouterr())

    return run


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_convert_takes_every_part_and_never_overwrites_its_input(run):
    samples.voc(Path("set/train")), samples.cvat(Path("set/test"))
    assert "4 images and 6 boxes" in run("convert", "set", "--out", "all.json").stderr
    assert samples.rows_of(read_dataset("all.json")) == samples.ROWS * 2
    before = Path("all.json").read_bytes()
    assert run("convert", "all.json", "--out", "all.json").returncode == 2
    assert run("convert", "set", "--out", "all.csv").returncode == 2
    assert Path("all.json").read_bytes() == before


def test_info_gives_classes_sizes_shapes_and_problems(run):
    samples.tensorflow_csv(Path("set"))
    with Path("set/pets_labels.csv").open("a") as file:
        file.write("gone.png,200,100,dog,1,1,9,9\n")
    shown = " ".join(run("info", "set").stdout.split())
    for part in (
        "TensorFlow CSV",
        "Images: 2;",
        "café 1 0 1 50 60 0.83",
        "dog 2 0 2 54 (20-89)",
        "gone.png was not found",
    ):
        assert part in shown
    assert json.loads(run("info", "set", "--json").stdout)["classes"]["dog"]["height"] == [40, 62.5, 85]
    assert run("info", "nothing").returncode == 2


def test_info_knows_a_model_by_its_content(tmp_path, capsys):
    model = detector.load("face")
    model.save(tmp_path / "mine.bin")
    with pytest.raises(SystemExit, match="0"):
        main(["info", str(tmp_path / "mine.bin")])
    shown = capsys.readouterr().out
    assert shown.startswith("face\n")
    assert f"threshold  {model.describe()['classes'][0]['threshold']:.2f}" in shown


@pytest.mark.parametrize("results", ["out/found.json", "found.csv"])
def test_the_results_of_detect_open_as_labels(run, results):
    save("photos/a.png", scene([(4, 4, 16)], [(40, 30, 20)])), save("photos/b.png", scene())
    Path("photos/broken.png").write_text("no image")
    run("detect", "photos", "--out", results)
    done = run("evaluate", results)
    assert (done.returncode, done.stderr) == (0, "")
    assert "Mean AP 1.000 at IoU 0.5, on 2 images." in done.stdout


def test_the_report_stands_alone_shows_the_mistakes_and_keeps_names_as_text(run):
    label, name = "<script>$x_{", "a&<b>.png"
    save(f"set/{name}", scene([(4, 4, 16), (60, 30, 16)]))
    truth = {name: [(label, 4, 4, 20, 20), (label, 30, 4, 46, 20)]}
    samples.write(Path("set/labels.json"), samples.coco_document(truth, (96, 64)))
    done = run("evaluate", "set", "--model", f"{label}|other", "--report", "report", "--json")
    metrics = json.loads(Path("report/metrics.json").read_text())
    assert json.loads(done.stdout)["classes"] == metrics["classes"]
    mistakes = metrics["mistakes"][label]
    assert [mistakes[kind][0]["box"] for kind in ("false_alarms", "misses")] == [
        [60, 30, 16, 16],
        [30, 4, 16, 16],
    ]

    page = Page("report/index.html")
    assert "script" not in dict(page.tags)
    assert label in page.text and name in page.text
    sources = [attributes["src"] for tag, attributes in page.tags if tag == "img"]
    assert [source.partition(";")[0] for source in sources] == ["data:image/svg+xml"] * 4 + [
        "data:image/jpeg"
    ] * 2
    false_alarm, miss = (
        np.array(Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2])))) for uri in sources[4:]
    )
    assert false_alarm[112, 112, 0] > 200 > miss[112, 112, 0]

import csv
import io
import os
import pty
import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms
from pycocotools.coco import COCO
from squares import lines, save, save_video, scene, start

from detector.batch import processes, workers
from detector.io.labels.reading import read_dataset
from detector.io.results.result import rounded
from detector.scanning.detections import Detections


@pytest.fixture
def photos(detect):
    save("p/a/x.png", scene([(8, 8, 16)], [(40, 20, 10), (70, 20, 12)]))
    save("p/b/x.png", scene())
    Path("p/c.png").touch()


def rows(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.name[0] != ".")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_json_lines(detect, photos):
    assert detect("p", "--out", "new/f.jsonl").stdout == ""
    first, second, third = lines(Path("new/f.jsonl").read_text())
    assert first["detections"][0] == {"label": "red", "score": 1, "box": [8, 8, 16, 16]}
    assert second == {"image": "p/b/x.png", "width": 96, "height": 64, "detections": []}
    assert third == {"image": "p/c.png", "error": "the file is empty"}
    assert detect("p").stdout == Path("new/f.jsonl").read_text()


def test_csv_and_counts(detect, photos):
    detect("p", "--out", "f.csv", "--counts", "n.csv")
    assert [",".join(row) for row in rows("f.csv")] == [
        "image,label,score,x,y,width,height,error",
        "p/a/x.png,red,1.0,8.0,8.0,16.0,16.0,",
        "p/a/x.png,green,1.0,40.0,20.0,10.0,10.0,",
        "p/a/x.png,green,1.0,70.0,20.0,12.0,12.0,",
        "p/b/x.png,,,,,,,",
        "p/c.png,,,,,,,the file is empty",
    ]
    assert Path("n.csv").read_text().split() == [
        "image,red,green",
        "p/a/x.png,1,2",
        "p/b/x.png,0,0",
        "p/c.png,,",
    ]


def test_frames_add_two_columns(detect):
    save_video("v.mp4", 2)
    detect("v.mp4", "--out", "f.csv", "--counts", "n.csv")
    assert [row[-2:] for row in rows("f.csv")] == [["frame", "time"], ["0", "0.0"], ["1", "0.1"]]
    assert rows("n.csv")[2] == ["v.mp4", "1", "0.1", "1", "0"]


def test_coco_opens_in_pycocotools_and_as_training_data(detect, photos):
    detect("p", "--out", "labels/f.json")
    coco = COCO("labels/f.json")
    assert [image["path"] for image in coco.imgs.values()] == ["../p/a/x.png", "../p/b/x.png"]
    assert [(a["bbox"], a["score"]) for a in coco.loadAnns(coco.getAnnIds(catIds=1))] == [([8, 8, 16, 16], 1)]
    assert coco.dataset["errors"] == [
        {"file_name": str(Path("p/c.png").absolute()), "path": "../p/c.png", "error": "the file is empty"}
    ]
    assert read_dataset("labels/f.json").counts() == {"green": 2, "red": 1}


def test_rounded_boxes_stay_inside_the_image():
    starts = np.random.default_rng(0).uniform(0, 100, 2000)
    xyxy = np.column_stack([starts, starts, np.full(2000, 101), np.full(2000, 127)])
    boxes = np.array([found.box for found in rounded(Detections(xyxy, starts / 100, np.full(2000, "a")))])
    assert (boxes[:, :2] + boxes[:, 2:] <= [101, 127]).all()
    assert np.abs(boxes[:, :2] + boxes[:, 2:] - xyxy[:, 2:]).max() < 0.011


@pytest.mark.parametrize("kind", ["threads", "forked", "spawned"])
def test_threads_and_processes_give_the_same_results_as_one_job(detect, monkeypatch, kind):
    if kind == "spawned":
        monkeypatch.setattr(processes, "START_METHOD", "spawn")
        monkeypatch.setattr(workers, "_MANY_FILES", 2)
    for number in range(40):
        save(f"p/{number}.png", scene([(number, 8, 16)], size=(96, 64 + 400 * (number % 5 == 0))))
    save_video("p/3.mp4", 30)
    arguments = ("p", "--track", "--jobs", 2, "--draw", "b")
    together = start(*arguments).communicate()[0] if kind == "forked" else detect(*arguments).stdout
    assert detect("p", "--track", "--jobs", 1, "--draw", "a").stdout == together
    assert contents("a") == contents("b")


def test_copies_and_crops_mirror_the_inputs(detect, photos):
    detect("p/a/x.png", "p/b/x.png", "--draw", "drawn", "--crops", "crops")
    assert sorted(contents("drawn")) == ["a/x.png", "b/x.png"]
    assert sorted(contents("crops")) == ["a/x.png-1-red.png", "a/x.png-2-green.png", "a/x.png-3-green.png"]
    assert np.array_equal(Image.open("crops/a/x.png-1-red.png"), np.full((16, 16, 3), (255, 20, 20)))
    changed = np.argwhere((np.asarray(Image.open("drawn/a/x.png")) != Image.open("p/a/x.png")).any(2))
    assert (changed.min(0).tolist(), changed.max(0).tolist()) == ([8, 8], [31, 81])


def test_names_stay_text_and_steer_nothing(detect):
    save("=cmd.png", scene([(8, 8, 16)], [(40, 8, 50)]))
    save("n" * 250 + ".png")
    run = detect(
        ".",
        "--model",
        "../../up|@sum(é)",
        "--out",
        "f.csv",
        "--counts",
        "n.csv",
        "--crops",
        "c",
        "--draw",
        "d",
    )
    assert run.returncode == 0
    assert rows("f.csv")[2][:2] == ["'=cmd.png", "'@sum(é)"]
    assert rows("n.csv")[0] == ["image", "../../up", "'@sum(é)"]
    assert len(list(Path("c").glob("*.png"))) == 3


def test_an_output_folder_inside_the_input_is_not_read(detect, photos):
    for source in ("p", "p/**/*.png", "p/*"):
        assert [line["image"] for line in lines(detect(source, "--draw", "p/out").stdout)] == [
            "p/a/x.png",
            "p/b/x.png",
            "p/c.png",
        ]


@pytest.mark.parametrize(
    "arguments",
    [
        "p --draw p",
        "p --blur alias",
        "p --crops p",
        "p/a/x.png --draw p/a",
        "p --draw p/a",
        "p/*/x.png --blur p",
        "p --draw linked",
        "p --out link.csv",
        "p --counts link.csv",
        "p/a/x.png p/a/x.png-1-red.png --crops p/a",
    ],
)
def test_no_output_overwrites_an_input(detect, photos, arguments):
    save("p/x.png")
    save("p/a/x.png-1-red.png")
    Path("alias").symlink_to("p")
    Path("linked").mkdir()
    Path("linked/a").symlink_to("../p/a")
    Path("link.csv").symlink_to("p/x.png")
    before = contents("p")
    assert detect(*arguments.split()).returncode == 2
    assert contents("p") == before


def test_blur_hides_unsure_detections_with_a_margin(detect):
    pixels = scene([(30, 20, 20)], brightness=90)
    pixels[::2, ::2, 2] = 200
    save("a.png", pixels)
    assert lines(detect("a.png").stdout)[0]["detections"] == []
    detect("a.png", "--blur", "soft")
    detect("a.png", "--blur", "hard", "--solid")
    soft = np.asarray(Image.open("soft/a.png")).astype(int)
    assert np.abs(np.diff(soft[16:44, 26:54, 2])).max() < 10
    pixels[16:44, 26:54] = 0
    assert np.array_equal(Image.open("hard/a.png"), pixels)


def test_blur_lists_what_it_left_bare_and_copies_no_failure(detect, photos):
    run = detect("p", "--blur", "out")
    assert [line for line in run.stderr.splitlines() if "nothing is hidden" in line] == [
        "Nothing was found, so nothing is hidden, in p/b/x.png"
    ]
    assert sorted(contents("out")) == ["a/x.png", "b/x.png"]


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "avif", "heic"])
def test_blurred_copies_are_upright_and_keep_only_the_colour_profile(detect, suffix):
    if suffix == "heic":
        pytest.importorskip("pillow_heif").register_heif_opener()
    exif = Image.Exif()
    exif[0x0112], exif[0x010E], exif[0x8825] = 6, "SECRET", {0x12: "SECRET"}
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    save(f"a.{suffix}", exif=exif.tobytes(), xmp=b"SECRET", comment=b"SECRET", icc_profile=profile)
    assert b"SECRET" in Path(f"a.{suffix}").read_bytes()
    assert detect(f"a.{suffix}", "--blur", "out").returncode == 0
    copy = Image.open(f"out/a.{suffix}")
    assert b"SECRET" not in Path(f"out/a.{suffix}").read_bytes()
    assert (copy.size, copy.info["icc_profile"]) == ((64, 96), profile)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize("option", ["--blur", "--draw"])
def test_a_copy_of_a_grey_photo_looks_like_it(detect, suffix, option):
    def shown(path):
        with Image.open(path) as image:
            if profile := image.info.get("icc_profile"):
                image = ImageCms.profileToProfile(
                    image, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
                )
            return image.getpixel((90, 60))

    header = struct.pack(">I4xI12s12x4s88x", 160, 0x02100000, b"mntrGRAYXYZ ", b"acsp")
    gamma_one = header + struct.pack(">I4sII4s4xIH2x", 1, b"kTRC", 144, 14, b"curv", 1, 256)
    save(f"a.{suffix}", np.full((64, 96), 64, np.uint8), icc_profile=gamma_one)
    Path("f.csv").write_text(f"image,x,y,width,height\na.{suffix},8,8,16,16\n")
    assert detect(f"a.{suffix}", "--boxes", "f.csv", option, "out").returncode == 0
    assert shown(f"out/a.{suffix}") == shown(f"a.{suffix}") == (137, 137, 137)


def test_a_terminal_gets_a_table(detect, photos):
    save("p/\x1b[31m[bold].png")
    reader, terminal = pty.openpty()
    process = start("p", stdout=terminal, stderr=terminal)
    os.close(terminal)
    shown = b""
    with pytest.raises(OSError), os.fdopen(reader, "rb", buffering=0) as screen:
        while chunk := screen.read(4096):
            shown += chunk
        raise OSError  # Linux raises this at the end; other systems read nothing
    text = " ".join(shown.decode().split())
    assert process.wait() == 1
    assert "p/a/x.png red 1.00 8 8 16 16" in text
    assert "p/c.png error: the file is empty" in text
    assert r"p/\x1b[31m[bold].png" in text


def test_a_closed_pipe_ends_quietly(detect, photos):
    process = start("p")
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 141)

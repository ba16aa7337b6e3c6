import pytest

from detector import DetectorError
from detector.io.atomic import replacing, write_atomically
from detector.io.files import find_images


def test_images_are_found_once_in_order_whatever_the_links(tmp_path):
    root = tmp_path / "root"
    names = ["a/z.png", "b.JPG", "c/d/e.webp"]
    for name in [
        *names,
        "._b.JPG",
        ".cache/t.png",
        "__MACOSX/b.JPG",
        "notes.txt",
        "../far/f.png",
        "../above.png",
    ]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    links = {
        "a/loop": "..",
        "a/up": "../..",
        "a/twin": "../c",
        "self.png": "self.png",
        "gone.png": "x",
        "x1": "../far",
        "x2": "../far",
    }
    for link, target in links.items():
        (root / link).symlink_to(target)
    assert find_images(root) == [root / name for name in [*names, "x1/f.png"]]


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(DetectorError, match="nowhere"):
        find_images(tmp_path / "nowhere")


def test_an_interrupted_write_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "new" / "a.bin"
    write_atomically(path, b"old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as draft:
        draft.write_bytes(b"half")
        raise KeyboardInterrupt
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


def test_a_failed_write_names_the_file(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(DetectorError, match=r"a\.bin: a file stands"):
        write_atomically(tmp_path / "file" / "a.bin", b"")

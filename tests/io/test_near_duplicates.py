import io
from pathlib import Path

import numpy as np
from PIL import Image

from detector.io.images import read_image
from detector.io.near_duplicates import are_among, fingerprint, group_near_duplicates, thumbnail

PHOTOS = sorted((Path(__file__).parents[2] / "data/samples").glob("*.jpg"))


def frames(photo, steps):
    pixels = read_image(photo)
    step = pixels.shape[1] // 50
    return [pixels[step * (k % 2) :, step * k : pixels.shape[1] - step * (max(steps) - k)] for k in steps]


def saved_again(photo):
    image, file = Image.open(photo), io.BytesIO()
    image.resize((image.width * 2 // 3, image.height * 2 // 3)).save(file, "JPEG", quality=70)
    return file.getvalue()


def test_frames_and_copies_join_their_own_photo_and_no_other():
    images, expected = [], []
    for number, photo in enumerate(PHOTOS):
        kin = [photo, saved_again(photo), read_image(photo)[:, ::-1] // 2, *frames(photo, range(3))]
        images, expected = images + kin, expected + [number] * len(kin)
    assert group_near_duplicates(images).tolist() == expected
    assert group_near_duplicates([thumbnail(image) for image in images]).tolist() == expected


def test_many_copies_of_each_frame_do_not_hide_the_next():
    assert not group_near_duplicates(frames(PHOTOS[0], [0, 2]) * 8).any()


def test_a_long_clip_is_cut_into_runs():
    assert group_near_duplicates(frames(PHOTOS[0], range(6)), largest=2).tolist() == [0, 0, 1, 1, 2, 2]


def test_blank_and_unreadable_images_stay_alone(tmp_path):
    blank = np.zeros((80, 80, 3), np.uint8)
    assert group_near_duplicates([blank, blank + 9, tmp_path / "gone.jpg", b"x"]).tolist() == [0, 1, 2, 3]
    assert [len(group_near_duplicates(few)) for few in ([], [blank])] == [0, 1]
    assert are_among([fingerprint(blank)], [fingerprint(blank)]) == [False]


def test_a_fingerprint_knows_a_copy():
    copies = [fingerprint(saved_again(photo)) for photo in PHOTOS]
    assert are_among(copies, map(fingerprint, PHOTOS[:2])) == [True, True, False, False]

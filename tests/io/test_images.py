import io
import os
import sys
import tracemalloc

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from detector import DetectorError
from detector.io import pixels
from detector.io.images import image_size, open_image, read_image

ROWS, COLUMNS = np.mgrid[:40, :64]
RGB = np.dstack([ROWS * 6, COLUMNS * 4, ROWS * 3 + COLUMNS * 2]).astype(np.uint8)
GREY = np.rint(np.linspace(0, 255, 40 * 64)).reshape(40, 64).astype(np.uint8)


def difference(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize(
    "suffix", ["JPG", "png", "bmp", "gif", "ppm", "tif", "webp", "avif", "jp2", "tga", "heic"]
)
def test_formats(tmp_path, suffix):
    if suffix == "heic":
        pytest.importorskip("pillow_heif").register_heif_opener()
    path = tmp_path / f"un été.{suffix}"
    Image.fromarray(RGB).save(path)
    assert difference(read_image(path), RGB) < 6
    assert image_size(path) == (64, 40)


@pytest.mark.parametrize(
    ("mode", "suffix"), [("L", "png"), ("P", "png"), ("1", "png"), ("LA", "png"), ("CMYK", "jpg")]
)
def test_modes(tmp_path, mode, suffix):
    image = Image.fromarray(RGB).convert(mode)
    image.save(tmp_path / f"a.{suffix}")
    assert difference(read_image(tmp_path / f"a.{suffix}"), np.asarray(image.convert("RGB"))) < 2


def test_what_is_transparent_shows_white_in_files_and_arrays():
    rgba = np.dstack([RGB, GREY])
    expected = np.rint(255 - (255.0 - RGB) * GREY[:, :, None] / 255)
    for source in (rgba, Image.fromarray(rgba), rgba / 255, rgba.astype(np.uint16) * 257):
        assert difference(read_image(source), expected) < 0.1


@pytest.mark.parametrize("suffix", ["png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientations_agree_with_pillow_in_any_number_of_bands(tmp_path, monkeypatch, orientation, suffix):
    monkeypatch.setattr(pixels, "_PIXELS_PER_BAND", 700)
    image = Image.fromarray(RGB)
    image.getexif()[0x0112] = orientation
    image.save(tmp_path / f"a.{suffix}", exif=image.getexif(), lossless=True)
    expected = ImageOps.exif_transpose(image)
    assert np.array_equal(read_image(tmp_path / f"a.{suffix}"), expected)
    assert image_size(tmp_path / f"a.{suffix}") == expected.size


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("channels", [1, 3])
def test_16_bit_files_that_use_little_of_their_range_are_stretched(tmp_path, suffix, channels):
    shown = np.dstack([GREY, GREY[::-1], GREY[:, ::-1]][:channels])
    cv2.imwrite(str(tmp_path / f"a.{suffix}"), shown[:, :, ::-1].astype(np.uint16) * 2 + 300)
    assert np.array_equal(read_image(tmp_path / f"a.{suffix}"), np.broadcast_to(shown, (40, 64, 3)))


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (RGB / 255, {}),
        (RGB.astype(np.float32) / 255, {"compression": "zlib"}),
        (np.moveaxis(RGB, 2, 0).astype(np.uint16) * 257, {"planarconfig": "separate"}),
        (np.moveaxis(RGB, 2, 0).astype(np.uint16) * 257, {"planarconfig": "separate", "compression": "zlib"}),
        (np.moveaxis(RGB, 2, 0).astype(np.uint16) * 2, {"planarconfig": "separate", "compression": "zlib"}),
    ],
)
def test_tiffs_from_scientific_tools(tmp_path, values, options):
    tifffile.imwrite(tmp_path / "a.tif", np.stack([values * 0, values]), photometric="rgb", **options)
    with open_image(tmp_path / "a.tif") as file:
        assert (file.size(), file.pages()) == ((64, 40), [0, 1])
        assert difference(file.read(1).pixels, RGB) < 2


def full_range(shown, dtype):
    if np.dtype(dtype).kind == "f":
        return (shown / 255).astype(dtype)
    limits = np.iinfo(dtype)
    return np.rint(shown / 255 * (limits.max - limits.min) + limits.min).astype(dtype)


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "u4", "i4", "f4", "f8"])
@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_grey_tiffs_of_any_type_and_either_polarity(tmp_path, dtype, byteorder, compression):
    for photometric, shown in (("minisblack", GREY), ("miniswhite", 255 - GREY)):
        options = {"photometric": photometric, "byteorder": byteorder, "compression": compression}
        tifffile.imwrite(tmp_path / "a.tif", full_range(shown, dtype), **options)
        assert difference(read_image(tmp_path / "a.tif")[:, :, 0], GREY) < 0.1


@pytest.mark.parametrize("dtype", ["u4", "f8"])
def test_deep_tiffs_with_lzw(tmp_path, dtype):
    if dtype == "u4" and cv2.__version__ < "5":
        pytest.skip("OpenCV 4 cannot write the test's file")
    cv2.imwrite(str(tmp_path / "a.tif"), full_range(GREY, dtype), [cv2.IMWRITE_TIFF_COMPRESSION, 5])
    assert difference(read_image(tmp_path / "a.tif")[:, :, 0], GREY) < 0.1


@pytest.mark.parametrize("orientation", range(1, 9))
def test_deep_tiffs_are_turned_like_others(tmp_path, orientation):
    for dtype in ("u1", "f8"):
        tifffile.imwrite(tmp_path / dtype, full_range(GREY, dtype), extratags=[(274, 3, 1, orientation)])
    assert np.array_equal(read_image(tmp_path / "f8"), read_image(tmp_path / "u1"))
    assert image_size(tmp_path / "f8") == image_size(tmp_path / "u1")


def encoded(pixels, format_name, **options):
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, format_name, **options)
    return stream.getvalue()


def sideways_png(records_size):
    exif = Image.Exif()
    exif[0x0112] = 6
    if records_size:
        exif[0x8769] = {0xA002: 40, 0xA003: 64}
    return encoded(np.rot90(RGB), "PNG", exif=exif)


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_a_files_bytes(kind):
    assert np.array_equal(read_image(kind(sideways_png(False))), RGB)
    for content, cause in ((b"", "no bytes"), (b"photo.jpg", "known format")):
        with pytest.raises(DetectorError, match=cause):
            read_image(kind(content))


@pytest.mark.filterwarnings("error")
def test_a_pillow_image_is_turned_once():
    photo = Image.open(io.BytesIO(sideways_png(records_size=True)))
    for image in (
        photo,
        photo.convert("RGB"),
        photo.rotate(-90, expand=True),
        ImageOps.exif_transpose(photo),
    ):
        assert np.array_equal(read_image(image), RGB)


def test_a_pillow_image_that_may_have_been_turned_is_taken_as_it_is():
    photo = Image.open(io.BytesIO(sideways_png(records_size=False)))
    with pytest.warns(UserWarning, match="exif_transpose"):
        assert np.array_equal(read_image(photo.transpose(Image.Transpose.ROTATE_270)), RGB)


NOISE = np.random.default_rng(0).integers(0, 256, (40, 64, 3), np.uint8)
JPEG_KINDS = [{}, {"progressive": True}, {"restart_marker_blocks": 1}, {"optimize": True, "subsampling": 0}]


@pytest.mark.parametrize("options", JPEG_KINDS)
@pytest.mark.parametrize(
    "ending", [b"", b"\xff", bytes(99), b"\0\0\1\x0aTrailer\xff\xff\xc4\0\1clip\xff\xd8SEFT"]
)
def test_a_jpeg_needs_no_end_marker(options, ending):
    whole = encoded(NOISE, "JPEG", **options)
    assert np.array_equal(read_image(whole[:-2] + ending), read_image(whole))


@pytest.mark.parametrize("options", JPEG_KINDS)
def test_a_jpeg_that_lacks_pixels_is_refused_wherever_it_stops(options):
    whole = encoded(NOISE, "JPEG", **options)
    markers = [place for place in range(2, len(whole) - 2) if whole[place] == 0xFF and whole[place + 1]]
    for length in [*markers, *range(300, len(whole) - 8, 97), len(whole) - 8]:
        with pytest.raises(DetectorError):
            read_image(whole[:length])


def test_a_hot_pixel_does_not_darken_the_rest():
    deep = GREY.astype(np.uint16) * 4
    deep[3, 3] = 65535
    assert read_image(deep)[-1, -1, 0] > 120


def test_a_float_file_may_have_any_range_and_holes(tmp_path):
    values = GREY.astype(np.float32) * 7 - 500
    values[5, 5] = np.nan
    tifffile.imwrite(tmp_path / "a.tif", values)
    assert difference(read_image(tmp_path / "a.tif")[:, :, 0], GREY) < 0.1


@pytest.mark.parametrize(
    "array",
    [
        RGB / 255,
        (RGB / 255).astype(np.float32),
        RGB.astype(np.uint16) * 257,
        (RGB.astype(np.uint16) * 257).astype(">u2"),
        RGB.astype(int),
        np.asfortranarray(RGB),
        RGB[::-1].copy()[::-1],
        RGB.repeat(2, 1)[:, ::2],
        np.asarray(Image.fromarray(RGB)),
    ],
)
def test_arrays_of_any_type_and_strides(array):
    result = read_image(array)
    assert np.array_equal(result, RGB)
    assert result.dtype == np.uint8 and result.flags.c_contiguous and result.flags.writeable


def test_a_ready_array_is_not_copied_and_an_empty_one_is_no_error():
    assert read_image(RGB) is RGB
    assert read_image(np.zeros((0, 5))).shape == (0, 5, 3)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (np.zeros((3, 9, 9)), "shape"),
        (np.zeros(9), "shape"),
        (RGB * 1.0, "0 to 1"),
        (np.full((9, 9), np.nan), "nan"),
        (np.zeros((9, 9), complex), "complex"),
        (None, "NoneType"),
    ],
)
def test_what_is_not_an_image_is_refused(source, words):
    with pytest.raises(DetectorError, match=words):
        read_image(source)


@pytest.mark.parametrize(("scale", "reduction"), [(1, 1), (0.51, 1), (0.5, 2), (0.2, 4), (0.01, 8)])
def test_a_jpeg_is_decoded_no_larger_than_needed(tmp_path, scale, reduction):
    Image.fromarray(RGB).save(tmp_path / "a.jpg")
    with open_image(tmp_path / "a.jpg") as file:
        picture = file.read(scale=scale)
    assert (picture.width, picture.height, picture.reduction) == (64, 40, reduction)
    assert difference(picture.pixels, np.asarray(Image.fromarray(RGB).reduce(reduction))) < 6


def test_a_large_image_is_converted_and_turned_without_whole_copies(tmp_path, monkeypatch):
    monkeypatch.setattr(pixels, "_PIXELS_PER_BAND", 1 << 16)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("L", (2000, 1500)).save(tmp_path / "a.jpg", exif=exif)
    tracemalloc.start()
    size = read_image(tmp_path / "a.jpg").nbytes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * size


def test_the_limit_is_ours_and_pillows_is_left_as_it_was(tmp_path, monkeypatch):
    Image.fromarray(RGB).save(tmp_path / "a.png")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert np.array_equal(read_image(tmp_path / "a.png"), RGB)
    assert Image.MAX_IMAGE_PIXELS == 100
    monkeypatch.setenv("DETECTOR_MAX_PIXELS", "1000")
    with pytest.raises(DetectorError, match="limit of 1,000"):
        read_image(tmp_path / "a.png")


def test_a_huge_header_is_refused_before_decoding(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 90000 90000 255 abc")
    with pytest.raises(DetectorError, match="limit of 500,000,000"):
        read_image(tmp_path / "a.pgm")


def test_without_the_extra_heic_names_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    (tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftypheic" + bytes(40))
    with pytest.raises(DetectorError, match=r"kernel-detector\[heic\]"):
        read_image(tmp_path / "a.heic")


def test_errors_name_the_file_and_the_cause(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "cut.jpg")
    os.truncate(tmp_path / "cut.jpg", 700)
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "text.jpg").write_text("not an image")
    (tmp_path / "link.jpg").symlink_to("nowhere")
    os.mkfifo(tmp_path / "pipe.jpg")
    causes = {
        "cut": "truncated",
        "empty": "empty",
        "text": "known format",
        "link": "nowhere",
        "pipe": "not a file",
        "gone": "no such",
    }
    for name, cause in causes.items():
        with pytest.raises(DetectorError, match=f"{name}.jpg: .*{cause}"):
            read_image(tmp_path / f"{name}.jpg")


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(["JPEG", "PNG", "TIFF", "GIF", "BMP", "WEBP"]),
    st.lists(st.tuples(st.integers(0, 300), st.integers(0, 255)), min_size=1, max_size=4),
)
def test_a_damaged_file_gives_an_image_or_our_error(tmp_path_factory, format_name, changes):
    data = bytearray(encoded(RGB, format_name))
    for position, value in changes:
        data[position % len(data)] = value
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(data)
    try:
        with open_image(path, max_pixels=100_000) as file:
            picture = file.read(file.pages()[-1])
    except DetectorError as error:
        assert str(path) in str(error)
    else:
        assert picture.pixels.shape == (picture.height, picture.width, 3)

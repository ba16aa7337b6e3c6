import numpy as np
import pytest
import pywt

from detector import DetectorError
from detector.features import Haar, Normalize, Wavelet


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize(
    ("height", "width", "count", "supports"), [(19, 19, 1740, [4, 2]), (128, 64, 1326, [32, 16])]
)
def test_the_thesis_settings_are_the_defaults(height, width, count, supports):
    haar = Haar()
    vectors = haar.fit_transform(noise(6, height, width))
    assert vectors.shape == (6, count)
    assert list(haar.maps(vectors[0])) == supports
    np.testing.assert_allclose(vectors.min(0), 0, atol=1e-6)
    np.testing.assert_allclose(vectors.max(0), 1, atol=1e-6)


@pytest.mark.parametrize(("height", "width"), [(8, 8), (24, 24), (40, 100), (96, 96), (16, 70), (200, 90)])
def test_other_windows_get_a_workable_number_of_values(height, width):
    assert 200 <= Haar().fit_transform(noise(2, height, width)).shape[1] <= 3200


@pytest.mark.parametrize(("height", "width"), [(19, 19), (128, 64)])
def test_haar_matches_pywavelets_on_every_support(height, width):
    window = noise(1, height, width)
    haar = Haar(magnitude=False).fit(window)
    for support, maps in haar.maps(haar.responses(window)[0]).items():
        shift = max(1, support // 4)
        for row, column in np.ndindex(maps.shape[1:]):
            block = window[0, row * shift :, column * shift :][:support, :support] / 255
            horizontal, vertical, diagonal = np.ravel(pywt.wavedec2(block, "haar")[1])
            np.testing.assert_allclose(maps[:, row, column], [vertical, horizontal, diagonal], atol=1e-5)


def test_magnitudes_come_from_the_strongest_channel():
    windows = noise(3, 16, 12, 3)
    signed = Haar(magnitude=False).fit(windows)
    expected = np.abs([signed.responses(windows[..., channel]) for channel in range(3)]).max(0)
    np.testing.assert_allclose(Haar(magnitude=True).fit(windows).responses(windows), expected, atol=1e-6)


def test_signs_are_kept_only_when_the_positives_agree_on_them():
    dark_on_light = np.repeat(noise(1, 12, 12), 40, axis=0)
    either_way = dark_on_light.copy()
    either_way[::2] = 255 - either_way[::2]
    assert Haar().fit(dark_on_light).responses(dark_on_light).min() < 0
    assert Haar().fit(either_way).responses(either_way).min() >= 0


@pytest.mark.parametrize("magnitude", [False, True])
def test_the_haar_family_of_pywavelets_gives_the_haar_representation(magnitude):
    windows = noise(4, 40, 24, 3)
    expected = Haar(magnitude=magnitude).fit(windows).responses(windows)
    found = Wavelet(family="haar", magnitude=magnitude).fit(windows).responses(windows)
    np.testing.assert_allclose(np.abs(found), np.abs(expected), atol=1e-5)


@pytest.mark.parametrize("family", ["db2", "sym4", "bior2.2"])
def test_other_families_give_coefficients_of_the_stationary_transform(family):
    window = noise(1, 64, 64)
    wavelet = Wavelet(family=family, support=4, magnitude=False).fit(window)
    levels = pywt.swt2(window[0] / 255, family, 2)
    for maps, (_, details) in zip(wavelet.maps(wavelet.responses(window)[0]).values(), levels, strict=True):
        horizontal, vertical, diagonal = details
        for found, expected in zip(maps, (vertical, horizontal, diagonal), strict=True):
            nearby = np.lib.stride_tricks.sliding_window_view(expected[16:48, 16:48], (8, 8))
            assert np.abs(nearby - found[27:35, 27:35]).max((2, 3)).min() < 1e-5  # PyWavelets does not centre


def test_another_window_size_is_refused():
    with pytest.raises(DetectorError, match="fitted to 19x19 windows, not 10x19"):
        Haar().fit(noise(2, 19, 19)).transform(noise(2, 19, 10))


def test_normalize_takes_out_a_windows_contrast():
    responses = np.random.default_rng(0).random((20, 50), np.float32) * 400
    step = Normalize().fit(responses)
    np.testing.assert_allclose(step.transform(responses).mean(0), 0, atol=1e-6)
    np.testing.assert_allclose(step.transform(responses * 9), step.transform(responses), atol=1e-3)
    assert step.transform(responses).std() > 0.05

import numpy as np
import pytest
from scipy.ndimage import uniform_filter

from detector.features import cells
from detector.features.cells import cell_maps, pixels_for
from detector.features.resampling import resample


def plain_cells(window):
    """The same features from their definition, with true angles."""
    pixels = window.astype(float)
    dx, dy = pixels[1:-1, 2:] - pixels[1:-1, :-2], pixels[2:, 1:-1] - pixels[:-2, 1:-1]
    strongest = (dx**2 + dy**2).argmax(2)[..., None]
    dx, dy = (np.take_along_axis(d, strongest, 2)[..., 0] for d in (dx, dy))
    distance = (np.arctan2(dy, dx)[..., None] * 8 / np.pi - np.arange(16) + 8) % 16 - 8
    votes = np.hypot(dx, dy)[..., None] * np.maximum(1 - abs(distance), 0)
    rows, columns = (cells.cells_in(n) + 2 for n in window.shape[:2])

    def tent(count, size):
        return np.maximum(1 - abs(np.arange(size) + 0.5 - 4 * np.arange(1, count + 1)[:, None]) / 4, 0)

    directed = np.einsum("ry,cx,yxd->rcd", tent(rows, len(dx)), tent(columns, dx.shape[1]), votes)
    oriented = directed[..., :8] + directed[..., 8:]
    energy = (oriented**2).sum(2)
    norm = np.sqrt(energy + uniform_filter(energy, 3) + cells.ENERGY_FLOOR)
    colour = pixels[3 : 3 + 4 * rows, 3 : 3 + 4 * columns].reshape(rows, 4, columns, 4, 3).mean((1, 3))
    step = colour - uniform_filter(colour, (3, 3, 1))
    light = colour.sum(2)
    extras = [
        0.6 * np.sqrt(energy) / norm,
        0.5 - 150 / (norm + 300),
        light * 0.4 / 765 - 0.2,
        colour @ [0.75, -0.75, 0] / (light + 60),
        colour @ [0.3, 0.3, -0.6] / (light + 60),
        step @ [1.2, 1.2, 1.2] / norm,
        step @ [5, -5, 0] / norm,
        step @ [2.5, 2.5, -5] / norm,
    ]
    gradients = np.minimum(np.dstack([directed, oriented]) / norm[..., None], cells.CLIP)
    return np.dstack([gradients, *extras])[1:-1, 1:-1]


@pytest.mark.parametrize("shape", [(18, 18), (54, 46), (41, 131)])
def test_cells_match_their_definition(shape):
    windows = np.random.default_rng(0).integers(0, 256, (3, *shape, 3), np.uint8)
    expected = np.array([plain_cells(window) for window in windows])
    assert abs(cell_maps(windows) - expected).max() < 0.08 * cells.CLIP  # angles round by 0.08 of a bin
    assert abs(cell_maps(windows) - expected).mean() < 0.003


def test_a_step_edge_fills_one_direction():
    window = np.zeros((1, pixels_for(1), pixels_for(1), 3), np.uint8)
    window[:, :, 9:] = 200
    assert np.flatnonzero(cell_maps(window)[0, 0, 0, :24] > 1e-6).tolist() == [0, 16]


def test_a_flat_window_has_no_gradient_and_no_nan():
    features = cell_maps(np.full((1, 30, 30, 3), 90, np.uint8))
    assert np.isfinite(features).all()
    assert not features[..., :25].any()


@pytest.mark.parametrize("size", [(1, 1), (2, 5), (37, 53)])
@pytest.mark.parametrize("region", [(0, 0, 2, 2), (-7.3, 2.6, 1.4, 1.9), (1.2, -3.5, 0.3, 0.8)])
def test_resampling_averages_the_area_under_each_pixel(size, region):
    image = np.random.default_rng(1).integers(0, 256, (*size, 3), np.uint8)

    def weights(start, step, count, length):
        span, pixels = max(step, 1), np.arange(-100, 200)
        low = (start + (np.arange(count) + 0.5) * step - span / 2)[:, None]
        shares = np.clip(np.minimum(pixels + 1, low + span) - np.maximum(pixels, low), 0, None) / span
        return shares @ np.eye(length)[np.clip(pixels, 0, length - 1)]

    down, across = weights(region[1], region[3], 21, size[0]), weights(region[0], region[2], 40, size[1])
    expected = np.einsum("ry,cx,yxd->rcd", down, across, image)
    assert abs(resample(image, np.array([region]), 40, 21)[0] - expected).max() < 0.51

import numpy as np

from detector.features.patches import PatchKernel

WINDOWS = np.random.default_rng(0).integers(0, 256, (12, 42, 38, 3), np.uint8)


def test_patch_features_match_plain_loops():
    kernel = PatchKernel(atoms=7, pad=False).fit(WINDOWS)
    cells = kernel.cells(WINDOWS[:1])[0]
    matches = np.array(
        [
            [cells[y : y + 3, x : x + 3].ravel() @ kernel.atoms_ + kernel.offsets_ for x in range(4)]
            for y in range(5)
        ]
    )
    expected = [np.maximum(matches[y : y + 3, x : x + 3].max((0, 1)), 0) for y in (0, 2) for x in (0, 1)]
    np.testing.assert_allclose(kernel.transform(WINDOWS[:1])[0], np.ravel(expected), atol=1e-4)


def test_the_second_layer_matches_plain_loops():
    kernel = PatchKernel(atoms=7, upper=5, pad=False).fit(WINDOWS)
    lower, upper = np.split(kernel.transform(WINDOWS[:1])[0], [2 * 2 * 7])
    framed = np.pad(lower.reshape(2, 2, 7), ((1, 1), (1, 1), (0, 0)))
    patches = np.array([framed[y : y + 3, x : x + 3].ravel() for y in (0, 1) for x in (0, 1)])
    expected = np.maximum(patches @ kernel.upper_atoms_ + kernel.upper_offsets_, 0)
    assert expected.any()
    np.testing.assert_allclose(upper, expected.ravel(), atol=1e-4)

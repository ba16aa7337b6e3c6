import numpy as np
import pytest
import skimage.data
from PIL import Image

from detector import DetectorError
from detector.features.maps import make_map, map_from_record

PHOTO = np.ascontiguousarray(skimage.data.astronaut()[60:130, 180:262])
SPECS = ["cells", "grey", "haar", "haar:support=16:magnitude=false", "haar:support=32"]


@pytest.mark.parametrize("spec", SPECS)
def test_a_crop_has_the_cells_of_the_whole_image(spec):
    feature_map = make_map(spec)
    stride, width, height = feature_map.stride, feature_map.pixels_for(5), feature_map.pixels_for(4)
    crops = np.array([PHOTO[y * stride :, 3 * stride :][:height, :width] for y in (1, 2)])
    whole, grids = feature_map.grids(PHOTO[None])[0], feature_map.grids(crops)
    assert grids.shape == (2, 4, 5, feature_map.channels) and grids.dtype == np.float32
    np.testing.assert_allclose(grids, [whole[1:5, 3:8], whole[2:6, 3:8]], atol=1e-5)
    assert map_from_record(feature_map.to_record()) == feature_map == make_map(str(feature_map))


def test_haar_responses_are_differences_of_halves_around_the_cell():
    feature_map = make_map("haar:support=16")
    y, x = feature_map.border + 2 * 5 + 1, feature_map.border + 2 * 7 + 1  # the centre of cell (5, 7)
    expected = []
    for side in (16, 8):
        patch, step = (
            PHOTO[y - side // 2 :, x - side // 2 :][:side, :side] / 255,
            np.repeat([1, -1], side // 2),
        )
        for down, across in ((step**2, step), (step, step**2), (step, step)):
            expected.append(np.abs(np.einsum("yxc,y,x->c", patch, down, across)).max() / side)
    np.testing.assert_allclose(feature_map.grids(PHOTO[None])[0, 5, 7] ** 2, expected, atol=1e-5)


def test_grey_values_are_standardised_among_their_neighbours():
    grey = np.array(Image.fromarray(PHOTO).convert("L"))
    cell = make_map("grey").grids(np.repeat(grey[None, ..., None], 3, 3))[0, 5, 7]
    patches = [grey[y : y + 9, x : x + 9].astype(float) for y in (10, 11) for x in (14, 15)]
    np.testing.assert_allclose(
        cell, [(p[4, 4] - p.mean()) / np.sqrt(p.var() + 64) for p in patches], atol=1e-3
    )


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("gray", "choose from learned, cells, grey, haar"),
        ("haar:support=12", "8, 16, 32"),
        ("cells:size=2", "no setting"),
    ],
)
def test_a_bad_map_is_explained(spec, message):
    with pytest.raises(DetectorError, match=message):
        make_map(spec)

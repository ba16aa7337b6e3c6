"""Cutting a detection out of its picture: by its box, or upright by a face's landmarks."""

import numpy as np
from PIL import Image

from detector.io.picture import Picture

# Where face recognisers such as ArcFace expect the five landmarks, as x + iy in a square of side 1.
_ALIGNED = (
    np.array(
        [38.2946 + 51.6963j, 73.5318 + 51.5014j, 56.0252 + 71.7366j, 41.5493 + 92.3655j, 70.7299 + 92.2041j]
    )
    / 112
)


def box_crop(picture: Picture, box: np.ndarray, margin: float) -> Image.Image:
    """The box and its margin, as far as they lie in the picture."""
    extra = margin * (box[2:] - box[:2])
    left, top = np.clip(box[:2] - extra, 0, (picture.width - 1, picture.height - 1)).astype(int)
    right, bottom = np.maximum(np.ceil(box[2:] + extra).astype(int), (left + 1, top + 1))
    crop = Image.fromarray(picture.pixels[top:bottom, left:right])
    return crop.resize((max(1, round(crop.width * picture.aspect)), crop.height))


def aligned_crop(picture: Picture, landmarks: np.ndarray, margin: float) -> Image.Image | None:
    """A square at the picture's own resolution, black where it leaves the picture. None if no face fits.

    The turn and the scale are those of the least-squares similarity, which in complex numbers is one factor.
    """
    points = landmarks[:, 0] * picture.aspect + 1j * landmarks[:, 1]
    wanted = _ALIGNED - _ALIGNED.mean()
    factor = np.vdot(wanted, points - points.mean()) / np.vdot(wanted, wanted)
    if not 1 <= abs(factor) <= 4 * max(picture.width, picture.height):  # NaN too
        return None
    side = round(abs(factor) * (1 + 2 * margin))
    step = factor * (1 + 2 * margin) / side
    origin = points.mean() - factor * (_ALIGNED.mean() + margin * (1 + 1j))
    across = np.array([step.real, -step.imag, origin.real]) / picture.aspect
    down = np.array([step.imag, step.real, origin.imag])
    # Only the part that is needed is handed to Pillow, which copies what it is given.
    corners = np.array([across, down]) @ [[0, side, 0, side], [0, 0, side, side], [1, 1, 1, 1]]
    left, top = np.clip(corners.min(1) - 2, 0, (picture.width - 1, picture.height - 1)).astype(int)
    right, bottom = np.maximum(corners.max(1).astype(int) + 3, (left + 1, top + 1))
    mapping = (*across[:2], across[2] - left, *down[:2], down[2] - top)
    part = Image.fromarray(picture.pixels[top:bottom, left:right])
    return part.transform((side, side), Image.Transform.AFFINE, mapping, Image.Resampling.BICUBIC)

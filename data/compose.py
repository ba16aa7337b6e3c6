"""Composes `labelled/` and `samples/three-people.jpg` from photos that scikit-image and matplotlib ship.

Run it as `python data/compose.py`. The SOURCE.md in each folder gives the photos' terms.
"""

from pathlib import Path

import numpy as np
from matplotlib.cbook import get_sample_data
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from scipy import ndimage
from skimage import data, filters, segmentation

from detector.io.dataset import Dataset, LabelledImage
from detector.io.labels.coco_writing import write_coco
from detector.scanning.boxes import iou

FOLDER = Path(__file__).parent
SCENE = np.array([320, 240])
COIN_SIDES = (34, 72)
METALS = ("#b87333", "#c9a94e", "#b4b4b4")  # copper, brass and silver
TINTS = ("#7a6a55", "#5f7350", "#8c5a48", "#777777")  # for the backgrounds that are grey
BACKGROUNDS = {
    "train": (data.gravel, data.coffee, data.brick, data.rocket, data.grass),
    "test": (data.chelsea, data.hubble_deep_field),
}
SCENES = {"train": 15, "test": 5}


def cut_out_coins() -> list[Image.Image]:
    """The 24 coins of one photo, each cropped to its outline."""
    photo = data.coins()
    seeds = np.select([photo < 30, photo > 150], [1, 2])
    regions, _ = ndimage.label(
        ndimage.binary_fill_holes(segmentation.watershed(filters.sobel(photo), seeds) == 2)
    )
    crops = (photo[place] for place in ndimage.find_objects(regions))
    return [Image.fromarray(crop) for crop in crops if min(crop.shape) > 20]


def background(photo: np.ndarray, rng: np.random.Generator) -> Image.Image:
    image = Image.fromarray(photo)
    size = SCENE * rng.uniform(0.6, 1) * min(np.array(image.size) / SCENE)
    corner = rng.uniform(0, image.size - size)
    scene = image.resize(tuple(SCENE), box=(*corner, *(corner + size)))
    if scene.mode == "L":
        scene = ImageOps.colorize(
            scene.filter(ImageFilter.GaussianBlur(0.7)), "black", "white", rng.choice(TINTS)
        )
    return scene


def paste_coins(scene: Image.Image, coins: list[Image.Image], rng: np.random.Generator) -> np.ndarray:
    """Two to five coins, turned, tinted and apart from each other. Returns their boxes."""
    disc = Image.new("L", (256, 256))
    ImageDraw.Draw(disc).ellipse((4, 4, 252, 252), 255)
    boxes, count = np.zeros((0, 4)), rng.integers(2, 6)
    while len(boxes) < count:
        side = int(rng.integers(*COIN_SIDES))
        corner = rng.integers(0, SCENE - side)
        box = np.array([[*corner, *(corner + side)]], float)
        if iou(box, boxes).any():
            continue
        face = (
            coins[rng.integers(len(coins))]
            .resize((256, 256))
            .rotate(rng.uniform(0, 360))
            .resize((side, side))
        )
        coin = ImageOps.colorize(
            face, "black", "white", rng.choice(METALS), midpoint=int(rng.integers(130, 190))
        )
        scene.paste(coin, tuple(corner.tolist()), disc.resize((side, side)))
        boxes = np.vstack([boxes, box])
    return boxes


def compose_labelled() -> None:
    """No coin and no background is in both parts."""
    rng, coins = np.random.default_rng(0), cut_out_coins()
    of_part = {"train": [coin for index, coin in enumerate(coins) if index % 4], "test": coins[::4]}
    for part, photos in BACKGROUNDS.items():
        folder, images = FOLDER / "labelled" / part, []
        folder.mkdir(parents=True, exist_ok=True)
        for index in range(SCENES[part]):
            scene, path = background(photos[index % len(photos)](), rng), folder / f"{index + 1:02}.jpg"
            boxes = paste_coins(scene, of_part[part], rng)
            scene.save(path, quality=85, optimize=True)
            images.append(
                LabelledImage(path, path.name, boxes, np.full(len(boxes), "coin"), np.zeros(len(boxes), bool))
            )
        write_coco(Dataset(images), folder / "annotations.json")


def compose_three_people() -> None:
    hopper = Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False))
    portraits = Image.fromarray(data.astronaut()), hopper, Image.fromarray(data.camera())
    sheet = Image.new("RGB", (840, 360))
    for index, (portrait, across) in enumerate(zip(portraits, (0.1, 0.5, 0.0), strict=True)):
        sheet.paste(ImageOps.fit(portrait, (280, 360), centering=(across, 0)), (280 * index, 0))
    sheet.save(FOLDER / "samples" / "three-people.jpg", quality=85, optimize=True)


if __name__ == "__main__":
    compose_labelled()
    compose_three_people()

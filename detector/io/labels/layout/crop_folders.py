"""Folders of crops: `positives/` and `negatives/`, a folder for each class, or plain images."""

from pathlib import Path

from detector.base.errors import DetectorError
from detector.io.images import image_size
from detector.io.labels.draft import Draft, DraftCrop, DraftImage
from detector.io.labels.layout.locating import IMAGE_FOLDERS
from detector.io.labels.parts import class_of_folder, is_part, part_named

_SCENE_FACTOR = 2  # a negative this much larger than every positive is a whole scene


def read_crop_folders(root: Path, images: list[Path]) -> Draft:
    """An image's class is the first folder on its path that is more than `train` or `images`."""
    draft = Draft(root, "crops in folders")
    folders = {path: _class_folder(path.parent.relative_to(root)) for path in images}
    names = frozenset(folders.values())
    classes = {name: class_of_folder(name, names) for name in names}
    sizes = {}
    for path in images:
        try:
            sizes[path] = image_size(path)
        except DetectorError as error:
            draft.problems.append(f"{str(error).rstrip('.')}; skipped.")
    positives = [size for path, size in sizes.items() if classes[folders[path]] is not None]
    widest, tallest = (max((size[axis] for size in positives), default=0) for axis in (0, 1))
    for path, (width, height) in sizes.items():
        label = classes[folders[path]]
        part = part_named(filter(is_part, path.parent.relative_to(root).parts))
        if label is None and width > _SCENE_FACTOR * widest and height > _SCENE_FACTOR * tallest:
            draft.images.append(DraftImage([path.name], source=path, background=True, part=part))
        else:
            draft.crops.append(DraftCrop(path, label, part))
    if None not in classes.values():
        draft.report("no labels were found, so each image is taken as a crop that one object fills.")
    return draft


def _class_folder(folder: Path) -> str:
    return next(
        (name for name in folder.parts if name.lower() not in IMAGE_FOLDERS and not is_part(name)), ""
    )

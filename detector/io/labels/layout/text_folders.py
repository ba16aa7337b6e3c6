"""Folders with a text file for each image. One such file says too little, so a folder is judged whole."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from detector.base.errors import DetectorError
from detector.io.labels.draft import Draft, DraftBox, DraftImage
from detector.io.labels.formats import named_rows, yolo
from detector.io.labels.formats.yolo_config import YoloConfig
from detector.io.labels.formats.yolo_layouts import Layout, choose_layout
from detector.io.labels.layout.class_names import nearest_config
from detector.io.labels.layout.locating import TWIN_FOLDERS, children, counterpart
from detector.io.labels.layout.uploads import original_stems, stem_as_uploaded
from detector.io.labels.paths import absolute, fold, is_image
from detector.io.labels.values import content_lines

Texts = dict[Path, str]
_SAMPLED_FILES = 200


def read_text_folders(texts: Texts, config: YoloConfig | None, problems: list[str]) -> list[Draft]:
    """Those text files that are labels. Without a `config`, each YOLO folder takes the nearest one."""
    folders: dict[Path, Texts] = defaultdict(dict)
    for path, content in texts.items():
        folders[path.parent][path] = content
    drafts: list[Draft] = []
    yolo_sets: dict[Path | None, tuple[YoloConfig | None, list[Texts]]] = {}
    for folder, files in folders.items():
        is_for_labels = fold(absolute(folder).name) in ("label", "labels")
        if _most_rows(files, named_rows.is_kitti_row):
            drafts += _read_named(files, "KITTI", named_rows.is_kitti_row, named_rows.kitti_boxes)
        elif _most_rows(files, named_rows.is_dota_row):
            drafts += _read_named(files, "DOTA", named_rows.is_dota_row, named_rows.dota_boxes)
        elif is_for_labels and _lies_among_images(folder) and _most_rows(files, named_rows.is_corner_row):
            drafts += _read_named(files, "OID toolkit", named_rows.is_corner_row, named_rows.corner_boxes)
        elif any(map(yolo.has_yolo_rows, files.values())) or (
            fold(folder.name) == "labels" and all(map(yolo.may_be_yolo, files.values()))
        ):
            with suppress(DetectorError):  # it is among the problems, and numbers must not pass for names
                own = config or nearest_config(folder, problems)
                yolo_sets.setdefault(own.file if own else None, (own, []))[1].append(files)
    for own, of_set in yolo_sets.values():
        drafts += _read_yolo_set(of_set, own, problems)
    return drafts


def _most_rows(files: Texts, fits: Callable[[str], bool]) -> bool:
    """Notes and lists may lie among the labels, so files with no such row do not count. Nor do headers."""
    sample = [content for content in files.values() if content.strip()][:_SAMPLED_FILES]
    verdicts = [
        [fits(line) for _, line in content_lines(content[:2000]) if ":" not in line or fits(line)]
        for content in sample
    ]
    counted = [verdict for of_file in verdicts if any(of_file) for verdict in of_file]
    return 2 * sum(counted) >= len(counted) > 0


def _lies_among_images(folder: Path) -> bool:
    return any(map(is_image, children(absolute(folder).parent)))


def _read_named(
    files: Texts, name: str, fits: Callable[[str], bool], boxes: Callable[[str], list[DraftBox]]
) -> list[Draft]:
    paired, _ = _pair_with_images(files)
    return [
        _draft(path, name, boxes(content), paired[path])
        for path, content in files.items()
        if paired[path] or any(fits(line) for _, line in content_lines(content))
    ]


def _read_yolo_set(folders: list[Texts], config: YoloConfig | None, problems: list[str]) -> list[Draft]:
    labels = {path: text for files in folders for path, text in files.items() if yolo.may_be_yolo(text)}
    try:
        layout = choose_layout(labels, config, problems)
    except DetectorError as error:
        problems.append(str(error))
        return []
    return [draft for files in folders for draft in _read_yolo_folder(files, layout, config, problems)]


def _read_yolo_folder(
    files: Texts, layout: Layout, config: YoloConfig | None, problems: list[str]
) -> list[Draft]:
    folder = next(iter(files)).parent
    paired, unlabelled = _pair_with_images(files)
    drafts = []
    for path, content in files.items():
        if paired[path] or yolo.has_yolo_rows(content):
            boxes, faults = yolo.yolo_boxes(content, layout, config)
            drafts.append(_draft(path, yolo.FORMAT, boxes, paired[path]))
            for fault in faults:
                drafts[-1].report(fault)
    if drafts and config:
        drafts[0].classes = list(config.names.values())
    elif drafts:
        problems.append(
            f"{folder}: no data.yaml or classes.txt was found, so classes are named by their numbers."
        )
    if unlabelled:
        draft = Draft(folder / "*.txt", yolo.FORMAT, per_image=True)
        draft.images = [DraftImage([path.name], source=path) for path in unlabelled]
        draft.report(
            f"there is no label file for {len(unlabelled)} of the images, such as {unlabelled[0].name}; "
            "as in YOLO, they count as showing no object."
        )
        drafts.append(draft)
    return drafts


def _draft(path: Path, name: str, boxes: list[DraftBox], sources: list[Path]) -> Draft:
    found: list[Path | None] = [*sources] or [None]
    images = [DraftImage([path.stem], boxes, source=one, fractions=name == yolo.FORMAT) for one in found]
    return Draft(path, name, images, per_image=True)


def _pair_with_images(files: Texts) -> tuple[dict[Path, list[Path]], list[Path]]:
    """Each file's images, from the first usual folder that has any, and the images that are left over."""
    folder = next(iter(files)).parent
    twins = [counterpart(folder, labels, images) for labels, images in TWIN_FOLDERS]
    for holder in filter(None, (*twins, folder, absolute(folder).parent)):
        images: dict[str, list[Path]] = {}
        for path in filter(is_image, children(holder)):
            images.setdefault(fold(path.stem), []).append(path)
        paired = {path: images.pop(fold(path.stem), []) for path in files}
        uploaded = {stem_as_uploaded(stem): stem for stem in images}
        for path in files:
            for stem in original_stems(fold(path.stem)):
                paired[path] = paired[path] or images.pop(uploaded.get(stem, ""), [])
        if any(paired.values()):
            return paired, [path for paths in images.values() for path in paths]
    return {path: [] for path in files}, []

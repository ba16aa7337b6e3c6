"""From drafts to a data set: finding the images, choosing a part, and settling the names of classes."""

import base64
import io
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from PIL import Image

from detector.base.errors import DetectorError
from detector.io.dataset import Dataset
from detector.io.images import ImageSource
from detector.io.labels.checking import CUT_OFF, Checker
from detector.io.labels.draft import Draft, DraftImage
from detector.io.labels.frames import LabelFrame
from detector.io.labels.layout.discovery import Discovery
from detector.io.labels.layout.locating import ImageFinder
from detector.io.labels.layout.split_lists import SplitLists
from detector.io.labels.parts import Purpose, choose_part, part_named
from detector.io.labels.paths import absolute, lies_in, relative_name
from detector.io.labels.values import quote
from detector.io.labels.workbench import apply_edits

_SHORTEST_WORD = 3  # shorter names, such as the letters A and a, may differ in case on purpose


@dataclass
class _Entry:
    """A draft's image, with the files that it may mean."""

    draft: Draft
    image: DraftImage
    sources: list[ImageSource]
    name: str
    part: str

    def paths(self) -> list[Path]:
        """What a list of images may know it by."""
        images = [source for source in self.sources if isinstance(source, Path)]
        return [*images, absolute(self.draft.file)] if self.draft.per_image else images


def assemble(
    found: Discovery, *, purpose: Purpose, frame: LabelFrame | None, unnamed: str, keep_duplicates: bool
) -> Dataset:
    """The arguments are those of `read_dataset`."""
    drafts, root = found.drafts, found.root
    dataset, finder = Dataset(), ImageFinder(root)
    entries = [_locate(draft, image, root, finder) for draft in drafts for image in draft.images]
    lists = SplitLists(root, dataset.problems)
    for entry in entries if found.is_on_disk else []:
        entry.part = entry.image.part or lists.part_of(entry.paths(), entry.draft.file, entry.part)
    entries = apply_edits(entries, dataset.problems)
    if within := found.within:
        entries = [entry for entry in entries if any(lies_in(source, within) for source in entry.sources)]
    listed = {source for entry in entries for source in entry.sources if isinstance(source, Path)}
    listed |= {
        absolute(crop.source) for draft in drafts for crop in draft.crops if isinstance(crop.source, Path)
    }
    if unlisted := [path for path in found.images if absolute(path) not in listed]:
        dataset.problems.append(
            f"{root}: the labels do not list {len(unlisted)} of its images, such as {unlisted[0]}; left out."
        )
    crops = [(draft, crop, crop.part or _part_of(draft, root)) for draft in drafts for crop in draft.crops]
    present = {entry.part for entry in entries} | {part for _, _, part in crops}
    if listing := found.chosen:
        entries, crops = [entry for entry in entries if any(map(listing.part_of, entry.paths()))], []
    elif (chosen := choose_part(present, purpose)) is not None:
        dataset.problems.append(_part_notice(root, present, chosen))
        entries = [entry for entry in entries if entry.part == chosen]
        crops = [crop for crop in crops if crop[2] == chosen]
    elif purpose == "test" and "train" in present:
        _report_training_images(found, dataset.problems)
    entries = _one_entry_per_image(entries, dataset)
    used = {id(entry.draft) for entry in entries} | {id(draft) for draft, _, _ in crops}
    for draft in drafts:
        if id(draft) in used:
            dataset.origins.setdefault(draft.format, []).append(str(draft.file))
        if id(draft) in used or not (draft.images or draft.crops or found.within):
            dataset.problems += draft.problems

    written = [box.label for entry in entries for box in entry.image.boxes if box.label or not box.ignored]
    class_name = _class_names(
        written + [crop.label for _, crop, _ in crops if crop.label is not None], unnamed, dataset.problems
    )
    checker = Checker(class_name, frame, keep_duplicates)
    for entry in entries:
        _add_image(entry, checker, dataset)
    for _, crop, _ in crops:
        if crop.label is None:
            dataset.negative_crops.append(crop.source)
        else:
            dataset.crops.setdefault(class_name(crop.label), []).append(crop.source)
    dataset.problems.sort(key=lambda problem: CUT_OFF in problem)  # the harmless ones last
    return dataset


def _locate(draft: Draft, image: DraftImage, root: Path, finder: ImageFinder) -> _Entry:
    part = image.part or _part_of(draft, root)
    sources = finder.sources_of(image, draft.file, part) or _embedded(image)
    name = quote(next(filter(None, image.references), ""))
    if len(sources) == 1 and isinstance(sources[0], Path):
        name = relative_name(sources[0], root)
        if (draft.per_image or draft.revises) and lies_in(sources[0], root):
            part = part or part_named(name.split("/")[:-1])
    return _Entry(draft, image, sources, name, part)


def _embedded(image: DraftImage) -> list[ImageSource]:
    try:
        return [Image.open(io.BytesIO(base64.b64decode(image.embedded)))] if image.embedded else []
    except (OSError, ValueError, Image.DecompressionBombError):
        return []


def _part_of(draft: Draft, root: Path) -> str:
    inside = lies_in(draft.file, root)
    names = absolute(draft.file).relative_to(absolute(root)).parts if inside else (draft.file.name,)
    return part_named(names[:-1]) or ("" if draft.per_image else part_named(names[-1:]))


def _report_training_images(found: Discovery, problems: list[str]) -> None:
    """A test part was wanted, and the set has only one for training."""
    if found.missing_parts:
        raise DetectorError(f"{found.missing_parts[0]} Correct that path, or name the images' own folder.")
    problems.append(
        f"{found.root}: the labels have no test or validation part, so training images were used."
    )


def _part_notice(root: Path, present: set[str], chosen: str) -> str:
    others = " and ".join(sorted(part or "remaining" for part in present - {chosen}))
    used = f"its {chosen} part was used, and " if chosen else ""
    return f"{root} is split: {used}its {others} images were left out. Name a part's own path to choose it."


def _one_entry_per_image(entries: list[_Entry], dataset: Dataset) -> list[_Entry]:
    """Join an image's entries in one file. Of several files that label it, the first counts."""
    kept: dict[object, _Entry] = {}
    overruled: Counter[tuple[str, str]] = Counter()
    for entry in entries:
        found = len(entry.sources) == 1 and isinstance(entry.sources[0], Path)
        key = entry.sources[0] if found else id(entry)
        first = kept.setdefault(key, entry)
        if first is entry:
            continue
        if first.draft is entry.draft:
            first.image = replace(first.image, boxes=first.image.boxes + entry.image.boxes)
            dataset.problems.append(
                f"{entry.draft.file}: {entry.name} is listed twice; its boxes were joined."
            )
            continue
        if entry.image.boxes and not first.image.boxes:
            kept[key], first, entry = entry, entry, first
        overruled[_describe(first.draft), _describe(entry.draft)] += 1
    for (winner, loser), count in overruled.items():
        dataset.problems.append(
            f"{count} of the images are labelled both by {winner} and by {loser}; the former was used. "
            "Name a label file to choose."
        )
    return list(kept.values())


def _describe(draft: Draft) -> str:
    return f"the {draft.format} files" if draft.per_image else str(draft.file)


def _class_names(written: list[str], unnamed: str, problems: list[str]) -> Callable[[str], str]:
    """Spellings of one word become the commonest. Boxes without a name join a sole class."""
    counts = Counter(written)
    clean = {label: _printable(label) for label in counts}
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for label, name in clean.items():
        if name:
            spellings[_word(name)][name] += counts[label]
    final = {}
    for word, uses in spellings.items():
        commonest = max(uses, key=lambda name: (uses[name], name == word))
        final.update(dict.fromkeys(uses, commonest))
        problems += [f"The class {name!r} was read as {commonest!r}." for name in uses if name != commonest]
    final[""] = next(iter(final.values())) if len(spellings) == 1 else unnamed
    if spellings and (nameless := sum(counts[label] for label, name in clean.items() if not name)):
        problems.append(f"No class is given for {nameless} of the objects; {final['']!r} was used.")
    return lambda label: final[clean.get(label, "")]


def _word(name: str) -> str:
    word = unicodedata.normalize("NFKC", name).casefold().removesuffix(".")
    return word if len(word) >= _SHORTEST_WORD else name


def _printable(label: str) -> str:
    kept = (" " if unicodedata.category(letter) in ("Cc", "Cs") else letter for letter in label)
    return " ".join(unicodedata.normalize("NFC", "".join(kept)).replace("\u200b", "").split())


def _add_image(entry: _Entry, checker: Checker, dataset: Dataset) -> None:
    def report(problem: str) -> None:
        dataset.problems.append(f"{entry.draft.file}: {problem}")

    if not entry.sources:
        report(f"the image {entry.name or 'without a name'} was not found; skipped.")
    elif len(entry.sources) > 1:
        report(f"the image {entry.name} could be {entry.sources[0]!s} or {entry.sources[1]!s}; skipped.")
    else:
        try:
            image = checker.check(
                entry.image,
                entry.sources[0],
                entry.name,
                lambda problem: report(f"in {entry.name}, {problem}"),
            )
        except DetectorError as error:
            report(f"{str(error).rstrip('.')}; skipped.")
        else:
            if entry.image.crop and len(image.labels):
                dataset.crops.setdefault(str(image.labels[0]), []).append(image.source)
            elif entry.image.crop:
                dataset.negative_crops.append(image.source)
            elif len(image.labels) or not image.partial:
                dataset.images.append(image)

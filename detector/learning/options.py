"""From the user's options to a recipe. An option changes only the part that it names."""

from dataclasses import replace
from typing import Any

from detector.base.records import require
from detector.base.specs import parse_chain
from detector.features.learned import GridMap
from detector.features.registry import Chain, Features, make_representation
from detector.learning.cells import CellRecipe
from detector.learning.large import LargeRecipe
from detector.learning.maps import joined_network, make_maps
from detector.learning.recipe import Augmentation, Copies, CropRecipe, Recipe, Sampling, StageRecipe
from detector.machines.kernels.registry import make_kernel
from detector.scanning.readers.pooling import Pooling
from detector.scanning.readers.tokens import Tokens
from detector.scanning.sizes import UNLIMITED

SMALLEST_WINDOW, LARGEST_WINDOW = 8, 256
CARRIES = (0.3, 0.0, 0.15, 0.5, 0.7)
MOST_CROPS = 20_000

AFTER_TEMPLATES = StageRecipe(
    CropRecipe(),
    classifier="nystroem",
    candidates=120,
    sampling=Sampling(
        (MOST_CROPS, MOST_CROPS), Copies(1, 0.04, 0.08), (Copies(6, 0.04, 0.08), Copies(3, 0.25, 0.5)), 2
    ),
    carries=CARRIES,
    second_look=15,
    lowest=-UNLIMITED,
)
ON_TOKENS = StageRecipe(
    Tokens(),
    candidates=250,
    sampling=Sampling((6_000, 20_000), Copies(0, 0, 0), ()),
    carries=(0.3, 0.0, 0.6),
    distinct=1.0,  # tokens with much the same box differ, and the names do not know the best
    lowest=-1.2,
)
LARGE = "large"


def recipe_for(
    mirror: bool = True,
    rotate: float | None = None,
    window: tuple[int, int] | None = None,
    features: Features | None = None,
    classifier: str | None = None,
    kernel: str | None = None,
    select: int | None = None,
    feature_map: str | None = None,
) -> Recipe:
    """Options are checked here, so that a mistake shows before any work is done."""
    require(
        rotate is None or 0 <= rotate <= 180, f"The rotation is from 0 to 180 degrees, not {rotate or 0:g}."
    )
    require(
        select is None or select >= 1, f"The number of features to select must be at least 1, not {select}."
    )
    maps: tuple[GridMap, ...]
    if feature_map == LARGE:
        require(
            not (window or features),
            "The large model judges its own tokens; leave out --features and --window.",
        )
        maps, recipe = (
            (),
            Recipe(
                LargeRecipe(), (ON_TOKENS,), Augmentation(rotate=0, octaves=(0, 0)), views=40, exclusive=False
            ),
        )
    else:
        maps = make_maps(feature_map or "learned")
        recipe = Recipe(CellRecipe(maps)) if maps else _with_templates(feature_map or "")
    features = None if features == "" else features
    if maps and not window and (network := joined_network(features)):
        recipe, features = replace(recipe, proposer=CellRecipe((*maps, network))), None
    (usual,) = recipe.stages
    stage = replace(usual, classifier=classifier or usual.classifier, kernel=kernel, select=select)
    if stage.classifier or kernel:
        from detector.machines.specs import make_classifier

        make_classifier(stage.classifier, kernel)
    stages: tuple[StageRecipe, ...] = (stage,)
    if window or features is not None:
        stages = _on_crops(usual, stage, window, features)
    elif maps:
        count = (1 + Pooling.grid**2) * CellRecipe.channels
        require((select or 0) <= count, f"Cannot keep {select} features: there are only {count}.")
        make_kernel(kernel or "gaussian").check(select or count)
    how = replace(
        recipe.augmentation, mirror=mirror, rotate=recipe.augmentation.rotate if rotate is None else rotate
    )
    is_default = not feature_map and recipe == Recipe(CellRecipe(), stages)
    return replace(recipe, stages=stages, augmentation=how, try_turns=is_default and how.rotate < 90)


def _with_templates(spec: str) -> Recipe:
    from detector.features.maps import make_map  # compiled, so imported only when needed
    from detector.learning.templates import TemplateRecipe

    require(
        len(parse_chain(spec)) == 1, f"The map {spec!r} is not possible; maps are joined as in learned+cells."
    )
    how = Augmentation(octaves=(-0.5, 0.2), exposure=1.5, degrade=0.2)
    return Recipe(TemplateRecipe(make_map(spec)), (AFTER_TEMPLATES,), how, views=400, folds=5)


def _on_crops(
    usual: StageRecipe, stage: StageRecipe, window: tuple[int, int] | None, features: Features | None
) -> tuple[StageRecipe, ...]:
    if window:
        require(
            SMALLEST_WINDOW <= min(window) <= max(window) <= LARGEST_WINDOW,
            f"A window's sides are from {SMALLEST_WINDOW} to {LARGEST_WINDOW} pixels, "
            f"not {window[0]}x{window[1]}.",
        )
    crops = CropRecipe(size=window) if features is None else CropRecipe(features, window, padded=False)
    representation = make_representation(crops.features)
    representation.require_savable()
    if representation.has_network:
        return replace(usual, second_look=0), _on_network(stage, crops, representation)
    sampling = replace(stage.sampling, samples=(stage.sampling.samples[0], MOST_CROPS))
    return (replace(stage, features=crops, sampling=sampling, carries=CARRIES),)


def _on_network(stage: StageRecipe, crops: CropRecipe, representation: Chain) -> StageRecipe:
    """A network has time for few crops, which the usual stage picks."""
    network: Any = representation.split_after_network()[0].steps[-1]
    backbone = network.fit().backbone_  # so that a failed download shows before any work is done
    crops = replace(
        crops, size=crops.size or (backbone.width, backbone.height), fill=1.0 if crops.size else 0.8
    )
    sampling = Sampling((4_000, 4_000), of_objects=(Copies(2, 0.04, 0.1), Copies(2, 0.2, 0.45)), anywhere=8)
    return replace(stage, features=crops, candidates=5, sampling=sampling, carries=CARRIES, second_look=0)

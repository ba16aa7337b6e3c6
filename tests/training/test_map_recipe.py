"""Every step of the shipped models' recipe, on generated photos and with stand-ins for the teachers."""

import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import onnx
import pytest

torch = pytest.importorskip("torch")

import safetensors.torch  # noqa: E402

from detector.features.learned import NetworkMap  # noqa: E402
from detector.io import model_file  # noqa: E402
from detector.learning.recipe import Sampling  # noqa: E402
from detector.model import load  # noqa: E402
from training import shipped_models  # noqa: E402
from training.learned_map import (  # noqa: E402
    imitation,
    loss,
    network,
    object_teacher,
    photos,
    quantise,
    store,
    thinning,
    train,
)
from training.learned_map.mosaics import Mix, Mosaics  # noqa: E402

torch.set_num_threads(1)  # its threads wait very long for each other when other tests hold the cores

BOX = (40, 20, 80, 76)
SHIPPED = ("everyday-map", "map")
XML = """<annotation><object><name>{}</name><bndbox>
<xmin>40</xmin><ymin>20</ymin><xmax>80</xmax><ymax>76</ymax></bndbox></object></annotation>"""


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if content is None:  # a white box on black
        image = np.zeros((96, 128, 3), np.uint8)
        image[20:76, 40:80] = 255
        cv2.imwrite(str(path), image)
    else:
        path.write_text(content)


def names(prefix):
    """Four that are held out, and two that are not."""
    stems = [f"{prefix}{number:011}" for number in range(200)]
    held_out = [stem for stem in stems if photos.Photo(Path(stem), "voc", None).held_out]
    return held_out[:4] + sorted(set(stems) - set(held_out))[:2]


def write_teacher(path, arrays):
    """A graph that gives these outputs for any image."""
    helper, kind, nodes, outputs = onnx.helper, onnx.TensorProto.FLOAT, [], []
    for index, array in enumerate(arrays):
        value = onnx.numpy_helper.from_array(array.astype(np.float32))
        nodes.append(helper.make_node("Constant", [], [f"out{index}"], value=value))
        outputs.append(helper.make_tensor_value_info(f"out{index}", kind, None))
    graph = helper.make_graph(
        nodes, "teacher", [helper.make_tensor_value_info("images", kind, [1, 3, 8, 8])], outputs
    )
    path.parent.mkdir(exist_ok=True)
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path)


def write_backbone(path):
    weights = {f"blocks.{name}": value for name, value in network.Network().blocks.state_dict().items()}
    weights |= {f"bn1.{name}": value for name, value in torch.nn.BatchNorm2d(32).state_dict().items()}
    weights["conv_stem.weight"] = torch.randn(32, 3, 3, 3)
    safetensors.torch.save_file(weights, path)


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """It serves as RAW, DATA and WORK."""
    folder = tmp_path_factory.mktemp("recipe")
    for stem in names("1"):
        write(folder / f"voc/VOC2007/JPEGImages/{stem}.jpg", None)
        write(folder / f"voc/VOC2007/Annotations/{stem}.xml", XML.format("person"))
    for stem in names("2"):
        write(folder / f"cocoval/coco/images/val/{stem}.jpg", None)
        write(folder / f"cocolabels/coco/labels/val/{stem}.txt", "16 0.46875 0.5 0.3125 0.58333")
    for stem in names("3"):
        write(folder / f"wider/data/WIDER_train/images/a/{stem}.jpg", None)
        write(folder / f"widerlabels/WIDER_train_annotations/{stem}.xml", XML.format("face"))
    for name, label in (("inria-person", "person"), ("face-scenes", "face")):
        write(folder / name / f"train/{label}.jpg", None)
        coco = {
            "images": [{"id": 1, "file_name": f"{label}.jpg"}],
            "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [40, 20, 40, 56]}],
            "categories": [{"id": 1, "name": label}],
        }
        write(folder / name / "train/annotations.json", json.dumps(coco))
    for name in ("pets/a/training_set/a/1.jpg", "scenes/a/2.jpg", "houses/a/3.jpg", "imagenet/4.JPEG"):
        write(folder / name, None)
    write(folder / "actions/a/5.jpg", None)
    no_faces = [np.zeros((1, 8, width)) for width in np.repeat([1, 4, 10], 3)]
    write_teacher(folder / "teachers/scrfd_2.5g_kps.onnx", no_faces)
    cup = np.zeros((1, 84, 85))  # at the fourth cell of stride 8, of a photo that is enlarged 3.25 times
    cup[0, 3, :5], cup[0, 3, 5 + photos.NAMES.index("cup")] = (10, 13, np.log(13), np.log(6.5), 1), 0.9
    write_teacher(folder / "teachers/yolox_nano.onnx", [cup])
    threads = cv2.getNumThreads()
    store.main(folder, folder, folder)
    object_teacher.main(folder, folder)
    cv2.setNumThreads(threads)
    return folder


def test_a_mosaics_boxes_lie_on_its_objects(work):
    packed = store.Store(work)
    not_in_this_mix = ["pets", "scenes", "houses", "imagenet", "actions"]
    assert [photo.source for photo in packed.photos[19:]] == not_in_this_mix
    np.testing.assert_allclose([photo.objects[0, :4] for photo in packed.photos[:19]], [BOX] * 19, atol=1)
    torch.manual_seed(0)
    pixels, objects, _ = Mosaics(packed, packed.photos, train.MORE_PEOPLE, "cpu").draw(24, 128)
    inside, outside = [], []
    for image, rows in zip(pixels.mean(1).numpy(), objects.numpy(), strict=True):
        boxed = np.zeros(image.shape, bool)
        for left, top, right, bottom in rows[rows[:, photos.CLASS] >= 0, :4].round().astype(int):
            boxed[top:bottom, left:right] = True
        inside.append(image[boxed] > 0.6)
        outside.append(image[~boxed] > 0.6)
    assert np.concatenate(inside).mean() > 0.7 and np.concatenate(outside).mean() < 0.05


@pytest.mark.parametrize(("labelled", "least", "most"), [(True, 0, 0.03), (False, 0.2, 0.45)])
def test_only_photos_without_objects_are_shown_on_their_side(labelled, least, most):
    rows = photos.object_rows([BOX] * labelled, photos.PERSON)
    stripes = np.broadcast_to(np.arange(128)[:, None, None] // 8 % 2 * 255, (128, 128, 3)).astype(np.uint8)
    packed = SimpleNamespace(size=lambda _: (128, 128), image=lambda _: stripes)
    torch.manual_seed(0)
    mosaics = Mosaics(packed, [photos.Photo(Path(), "voc", rows)], Mix({"voc": 1}, overturned=0.5), "cpu")
    pixels = mosaics.draw(200, 64).pixels
    down, across = (pixels.diff(dim=axis).abs().mean((1, 2, 3)) for axis in (2, 3))
    assert least <= (across > down).float().mean() <= most  # two of the three turns are sideways


def test_the_teacher_adds_only_what_a_set_does_not_label(work):
    for photo in object_teacher.completed(store.Store(work).photos, np.load(work / "taught.npy")):
        cups = photo.objects[photo.objects[:, photos.CLASS] == photos.NAMES.index("cup"), :4]
        np.testing.assert_allclose(cups, np.tile([16, 24, 48, 40], (photo.source != "coco", 1)), atol=1e-3)


@pytest.mark.parametrize(("beside", "ignored"), [("cat", []), ("person", [1])])
def test_a_face_that_the_teacher_sees_among_pets_is_never_a_label(beside, ignored):
    pet = photos.Photo(Path(), "pets", photos.object_rows([BOX], photos.FACE))
    taught = np.array([[30, 10, 120, 96, photos.NAMES.index(beside), 0.9, 0]])
    rows = object_teacher.completed([pet], taught)[0].objects
    assert rows[rows[:, photos.CLASS] == photos.FACE, photos.IGNORED].tolist() == ignored


@pytest.mark.parametrize(
    ("source", "around", "faces"),
    [("voc", ["dog"], 0), ("voc", ["horse", "person"], 1), ("voc", ["car"], 1), ("wider", ["dog"], 1)],
)
def test_a_taught_face_in_an_animal_and_in_no_person_is_dropped(source, around, faces):
    kinds = [photos.FACE, *map(photos.NAMES.index, around)]
    rows = photos.object_rows([BOX, *[(0, 0, 200, 200)] * len(around)], kinds)
    (photo,) = object_teacher.completed([photos.Photo(Path(), source, rows)], np.zeros((0, 7)))
    assert (photo.objects[:, photos.CLASS] == photos.FACE).sum() == faces


@pytest.mark.parametrize(("kind", "stride"), [(photos.PERSON, 16), (photos.FACE, 32)])
def test_a_large_object_may_stay_on_the_teachers_level_but_a_face_may_not(kind, stride):
    grid = torch.from_numpy(loss.cell_centres(256, 256))
    objects = torch.from_numpy(photos.object_rows([(60, 60, 190, 190)], kind))[None]
    outputs = torch.zeros(1, len(grid), network.OUTPUTS)
    reach = torch.cat([grid[:, :2] - 60, 190 - grid[:, :2]], 1) / grid[:, 2:] / network.DISTANCE_UNIT
    outputs[0, :, network.OBJECT_BOX] = outputs[0, :, network.FACE_BOX] = reach
    outputs[0, grid[:, 2] == 16, kind] = 3  # where YOLOX scores an object of 130 pixels
    wanted = loss.assign(outputs, grid, objects, torch.tensor([True]), 256, loss.TEACHERS_GROWTH)[2]
    assert set(grid[wanted[0, :, kind] > 0, 2].tolist()) == {stride}


def test_outputs_that_say_what_the_teacher_does_have_no_imitation_loss():
    grid, kinds = torch.from_numpy(loss.cell_centres(64, 64)), torch.arange(81) < 80
    taught = torch.full((1, len(grid), 85), 1e-6)
    # The cell of stride 8 in row 3 and column 2 has its centre at (20, 28), and sees the box (8, 14, 40, 38).
    taught[0, 26, :5] = torch.tensor([1, 0.25, np.log(4), np.log(3), 0.9])
    taught[0, 26, 5:] = torch.linspace(0.01, 0.8, 80)
    outputs = torch.zeros(1, len(grid), network.OUTPUTS)
    assert imitation.losses(outputs, grid, taught, kinds).min() > 0.01
    outputs[..., :80] = (taught[..., 4:5] * taught[..., 5:]).logit()
    outputs[0, 26, network.OBJECT_BOX] = torch.tensor([12, 14, 20, 10]) / 8 / network.DISTANCE_UNIT
    assert imitation.losses(outputs, grid, taught, kinds).abs().max() < 1e-4
    outputs[..., 1:80] = 5  # a plan for people is free to say anything of the other classes
    assert imitation.losses(outputs, grid, taught, torch.arange(81) == 0).abs().max() < 1e-4


def test_outputs_that_give_the_objects_box_have_no_box_loss():
    grid = torch.from_numpy(loss.cell_centres(128, 128))
    objects = torch.from_numpy(photos.object_rows([BOX], 16))[None]
    outputs = torch.full((1, len(grid), network.OUTPUTS), -20.0)
    reach = torch.cat([grid[:, :2] - objects[0, :, :2], objects[0, :, 2:4] - grid[:, :2]], 1)
    outputs[0, :, network.OBJECT_BOX] = reach / grid[:, 2:] / network.DISTANCE_UNIT
    assigned = loss.assign(outputs, grid, objects, torch.tensor([True]), 128)
    missed = loss.losses(outputs, grid, objects, *assigned)
    outputs[..., network.SCORES][assigned[2] > 0] = 20
    assert missed[0] > 1 and loss.losses(outputs, grid, objects, *assigned).max() < 1e-3


@pytest.mark.parametrize(("size", "stride"), [(5, 1), (5, 2), (3, 2)])
def test_the_quick_depthwise_gradients_are_torchs(size, stride):
    torch.manual_seed(0)
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((2, 4, 8, 10), (4, 1, size, size))]
    outputs = network._Depthwise.apply(*inputs, stride), torch.conv2d(*inputs, None, stride, size // 2, 1, 4)
    quick, plain = (torch.autograd.grad(output.square().sum(), inputs) for output in outputs)
    torch.testing.assert_close(quick, plain, atol=1e-3, rtol=1e-4)


def test_a_plan_that_blends_ends_halfway_between_its_start_and_its_last_weights(work, tmp_path):
    torch.manual_seed(0)
    network.save_weights(network.Network(), start := tmp_path / "start.safetensors")
    for blends in (False, True):
        plan = replace(train.PLANS["map"], steps=2, rate=3, batch=2, side=64, blends=blends)
        train.Trainer(work, plan, False).train(tmp_path / f"{blends}.pt", start)
    first, last, blended = (
        network.load_weights(tmp_path / f"{name}.safetensors").outputs.bias for name in ("start", False, True)
    )
    assert (last - first).abs().max() > 0.005
    torch.testing.assert_close(blended, (first + last) / 2, atol=1e-4, rtol=0)


@torch.no_grad()
def test_pruning_a_stem_whose_filters_come_in_pairs_changes_nothing():
    torch.manual_seed(0)
    whole, pixels = network.Network().eval(), torch.randn(2, 3, 64, 64)
    for weight in whole.stem.parameters():
        weight[1::2] = 0.5 * weight[::2]
    thin = thinning.pruned(whole, pixels)
    assert len(thin.stem.weight) == 16
    torch.testing.assert_close(thin.early(pixels), whole.early(pixels), atol=1e-6, rtol=0)


def test_the_recipe_gives_models_that_compute_what_the_network_does(work, monkeypatch, capsys):
    torch.manual_seed(0)
    write_backbone(work / "backbone.safetensors")
    monkeypatch.setattr(network, "hf_hub_download", lambda *_: work / "backbone.safetensors")
    runs = [("things", 2, None), ("taught-things", 2, "things"), ("levelled-things", 2, "taught-things")]
    runs += [("everyday-map", 2, "thin/levelled-things")]
    runs += [("people", 2, "things"), ("more-people", 2, "people"), ("taught-people", 2, "more-people")]
    runs += [("levelled-people", 10, "taught-people"), ("levelled-people", 20, None)]  # the second resumes
    runs += [("blended-people", 2, "levelled-people"), ("map", 2, "thin/blended-people")]
    for name, steps, start in runs:
        trainer = train.Trainer(work, replace(train.PLANS[name], steps=steps, batch=3, side=64), False)
        trainer.train(work / f"{name}.pt", start and work / f"{start}.safetensors")
        if name in ("levelled-things", "blended-people"):
            thinning.main(work, work / f"{name}.safetensors", steps=10)
    assert [json.loads(line)["step"] for line in capsys.readouterr().out.splitlines()] == [
        run[1] for run in runs
    ]

    monkeypatch.setattr(shipped_models, "STAGE", replace(shipped_models.STAGE, sampling=Sampling((300, 300))))
    monkeypatch.setattr(shipped_models, "WEAK_AP", 2)  # so little training leaves no class to prefer
    (shipped := work / "models").mkdir()
    monkeypatch.setattr(model_file, "shipped_path", lambda name: shipped / f"{name}.safetensors")
    for name in SHIPPED:
        quantise.main(work, work / f"{name}.safetensors", images=4)
    assert model_file.read_record(shipped / "everyday-map.safetensors")["object_scorers"].shape == (129, 80)
    maps = model_file.read_record(shipped / "map.safetensors")
    trained, image = (
        network.load_weights(work / "map.safetensors"),
        store.Store(work).image(store.Store(work).photos[0]),
    )
    pixels = (torch.from_numpy(image).permute(2, 0, 1)[None] - 128.0) / 64
    exact = trained(pixels)[0, :, network.OBJECT_BOX].detach().numpy() * network.DISTANCE_UNIT
    cells = np.vstack([grid.reshape(-1, 128) for grid in NetworkMap.from_record(maps["map"]).grids(image)])
    distances = cells @ maps["object_geometry"][:-1] + maps["object_geometry"][-1]
    assert min(np.corrcoef(*pair)[0, 1] for pair in zip(distances.T, exact.T, strict=True)) > 0.9

    shipped_models.main(work, work, stages=True)
    models = {name: load(shipped / f"{name}.safetensors") for name in shipped_models.DESIGNS}
    assert {name: len(model.labels) for name, model in models.items()} == {
        "person": 1,
        "face": 1,
        "everyday": 80,
    }
    assert models["everyday"].training["held_out"]["dog"]["objects"] == 4


@pytest.mark.parametrize("name", SHIPPED)
@torch.no_grad()
def test_integers_keep_a_trained_networks_scores_though_a_few_channels_are_far_wider(name):
    trained = network.load_weights(Path(network.__file__).with_name(f"{name}.safetensors"))
    samples = sorted((Path(__file__).parents[2] / "data/samples").glob("*.jpg"))
    images = np.array([cv2.resize(cv2.imread(str(path)), (256, 192))[..., ::-1] for path in samples])
    pixels = (torch.from_numpy(images).permute(0, 3, 1, 2) - 128.0) / 64
    rounded, steps = quantise.integer_map(trained, pixels)
    cells = np.array([np.vstack([grid.reshape(-1, 128) for grid in rounded.grids(im)]) for im in images])
    outputs = trained.outputs(torch.from_numpy(cells) * steps)
    rough, exact = (values[..., list(train.PLANS[name].kinds)] for values in (outputs, trained(pixels)))
    errors = (rough - exact)[rough.maximum(exact) > -3]  # lower scores are never reported
    assert errors.std() < 0.15

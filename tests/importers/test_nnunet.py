"""nnU-Net trains the folder, and its own predictor is the oracle."""

import json
import locale
import pickle
import shutil
import sys
import zipfile

import nibabel
import numpy as np
import pytest
import torch
from PIL import Image

import edcp
from benchmarks import nnunet_training
from edcp.adaptation.catalogue import method_names
from edcp.networks.ensemble import Ensemble
from edcp.networks.loading import model_digest
from tests.importers.helpers import assert_agree, blobs, command, own_mask, segmented, volume

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def folder(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / trained.name)


def edit(path, change):
    content = json.loads(path.read_text()) if path.suffix == ".json" else torch.load(path, weights_only=False)
    change(content)
    path.write_text(json.dumps(content)) if path.suffix == ".json" else torch.save(content, path)


def edit_plan(folder, **values):
    edit(folder / "plans.json", lambda plans: plans["configurations"]["3d_fullres"].update(values))


def edit_checkpoints(folder, **values):
    for path in folder.glob("fold_*/checkpoint_final.pth"):
        edit(path, lambda content: content.update(values))


def write_scans(folder, shape=(25, 21, 9), spacing=(1.7, 2.4, 5.5), axes="PIL", channels=2):
    folder.mkdir()
    for index, channel in enumerate(blobs(9, shape)[0][:channels]):
        nibabel.save(volume(channel, spacing, axes), folder / f"case_{index:04}.nii.gz")
    return folder


def make_2d(folder, channel_names, **dataset):
    """An untrained residual encoder with a softmax, as the only fold."""
    from nnunetv2.utilities.get_network_from_plans import get_network_from_plans

    plans = json.loads((folder / "plans.json").read_text())
    plan = plans["configurations"]["2d"]
    architecture = plan["architecture"]
    architecture["network_class_name"] = "dynamic_network_architectures.architectures.unet.ResidualEncoderUNet"
    architecture["arch_kwargs"]["n_blocks_per_stage"] = architecture["arch_kwargs"].pop("n_conv_per_stage")
    nnunet_training.shrink(plan, [1.5, 1.5], [16, 24], [4, 4], 2)
    count = len(channel_names)
    plan |= {"normalization_schemes": ["ZScoreNormalization"] * count, "use_mask_for_norm": [False] * count}
    plans["foreground_intensity_properties_per_channel"] = {str(index): {} for index in range(count)}
    plans["image_reader_writer"] = "NaturalImage2DIO" if dataset else "NibabelIO"
    (folder / "plans.json").write_text(json.dumps(plans))
    dataset |= {"labels": {"background": 0, "b": 2, "a": 1, "ignore": 3}, "regions_class_order": None}
    edit(folder / "dataset.json", lambda old: old.update(dataset, channel_names=dict(enumerate(channel_names))))
    torch.manual_seed(0)
    weights = get_network_from_plans(*architecture.values(), count, 3).state_dict()
    shutil.rmtree(folder / "fold_1")
    (folder / "fold_0").rename(folder / "fold_all")
    edit_checkpoints(
        folder, network_weights=weights, init_args={"configuration": "2d"}, inference_allowed_mirroring_axes=(1,)
    )


@pytest.mark.parametrize(
    "plans",
    [
        {},
        {
            "image_reader_writer": "NibabelIOWithReorient",
            "transpose_forward": [2, 0, 1],
            "transpose_backward": [1, 2, 0],
        },
        {"image_reader_writer": "SimpleITKIOWithReorient"},
    ],
    ids=["as planned", "reoriented and transposed", "reoriented by ITK"],
)
def test_two_folds_with_regions_agree_with_nnunet(folder, tmp_path, plans):
    edit(folder / "plans.json", lambda old: old.update(plans))
    scans = write_scans(tmp_path / "scans")
    theirs = own_mask(folder, scans)
    assert set(np.unique(theirs)) == {0, 1, 2}
    assert_agree(segmented(folder, scans, tmp_path / "masks"), theirs)


@pytest.mark.parametrize("kind", ["regions", "softmax", "other resampling"])
def test_probability_maps_agree_with_nnunet(folder, tmp_path, kind):
    if kind == "softmax":
        make_2d(folder, ["cine"])
    elif kind == "other resampling":
        edit_plan(folder, resampling_fn_probabilities_kwargs={"is_seg": False, "order": 3, "force_separate_z": False})
    scans = write_scans(tmp_path / "scans", channels=1 if kind == "softmax" else 2)
    own_mask(folder, scans, ["all"] if kind == "softmax" else None, save_probabilities=True)
    command("segment", folder, scans, "--out", tmp_path / "masks", "--exact", "--probabilities")
    maps = np.load(tmp_path / "own/case.npz")["probabilities"][-2:]
    for region, theirs in zip(edcp.load_model(folder).task.regions, maps, strict=True):
        ours = nibabel.load(tmp_path / f"masks/case_probability_{region}.nii.gz").get_fdata()
        # nnU-Net blends in float16, which is coarse at a window's corners.
        assert (np.quantile(np.abs(ours.T - theirs), [0.98, 1]) < [0.005, 0.1]).all()


def test_a_2d_model_agrees_on_a_volume(folder, tmp_path):
    make_2d(folder, ["cine"])
    scans = write_scans(tmp_path / "scans", axes="LPS", channels=1)
    assert_agree(segmented(folder, scans, tmp_path / "masks"), own_mask(folder, scans, ["all"]))
    assert edcp.load_model(folder).task.regions == {"a": (1,), "b": (2,)}


@pytest.mark.parametrize("names", [["grey"], ["red", "green", "blue"]], ids=len)
def test_a_2d_model_agrees_on_a_picture(folder, tmp_path, names):
    make_2d(folder, names, file_ending=".png")
    (scans := tmp_path / "scans").mkdir()
    picture = np.dstack([*blobs(1, (40, 30))[0], blobs(2, (40, 30))[0][0]])[..., : len(names)]
    Image.fromarray(picture.squeeze().astype(np.uint8)).save(scans / "case_0000.png")
    assert_agree(segmented(folder, scans, tmp_path / "masks"), own_mask(folder, scans, ["all"]))


def test_a_dicom_series_agrees_with_the_nifti_that_itk_makes_of_it(folder, tmp_path):
    import SimpleITK

    language = locale.setlocale(locale.LC_ALL)
    make_2d(folder, ["cine"])
    (series := tmp_path / "series").mkdir()
    writer = SimpleITK.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    for index, plane in enumerate(blobs(3, (5, 30, 24))[0][0].astype(np.int16)):
        image = SimpleITK.GetImageFromArray(plane)
        image.SetSpacing((1.2, 1.7))
        tags = {"0008|0060": "CT", "0020|000d": "1.2.3", "0020|000e": "1.2.3.4", "0020|0037": r"1\0\0\0\1\0"}
        for tag, value in (tags | {"0020|0032": rf"0\0\{-6 * index}", "0020|0013": str(index)}).items():
            image.SetMetaData(tag, value)
        writer.SetFileName(str(series / f"{index}.dcm"))
        writer.Execute(image)
    (scans := tmp_path / "scans").mkdir()
    whole = SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(series)))
    SimpleITK.WriteImage(whole, scans / "case_0000.nii.gz")
    locale.setlocale(locale.LC_ALL, language)  # ITK's DICOM code leaves the process in the C locale
    assert_agree(segmented(folder, series, tmp_path / "masks"), own_mask(folder, scans, ["all"]))


def test_the_imported_file_gives_the_folders_masks_and_postprocessing(folder, tmp_path):
    from nnunetv2.postprocessing import remove_connected_components as components

    scans = write_scans(tmp_path / "scans", (22, 26, 18), (2, 2, 2), "RAS")
    steps = [components.remove_all_but_largest_component_from_segmentation], [{"labels_or_regions": [(np.int64(1), 2)]}]
    (folder / "crossval_results_folds_0_1").mkdir()
    (folder / "crossval_results_folds_0_1/postprocessing.pkl").write_bytes(pickle.dumps(steps))
    plain = segmented(folder, scans, tmp_path / "plain", "--no-postprocessing")
    cleaned = segmented(folder, scans, tmp_path / "cleaned")
    assert np.array_equal(cleaned, components.apply_postprocessing(plain, *steps)) and (cleaned != plain).any()
    command("import", folder, "--out", tmp_path / "model.safetensors")
    shutil.rmtree(folder)
    assert np.array_equal(segmented(tmp_path / "model.safetensors", scans, tmp_path / "imported"), cleaned)


def test_folds_and_checkpoints_are_chosen_and_told_apart(folder, capfd):
    whole, second = edcp.load_model(folder), edcp.load_model(folder, folds=[1])
    assert capfd.readouterr() == ("", "")
    assert isinstance(whole, Ensemble) and whole.task.regions == {"ball whole": (1, 2), "core": (2,)}
    torch.testing.assert_close(second.state_dict(), whole.members[1].state_dict())
    for path in (folder / "fold_1", folder / "fold_1/checkpoint_final.pth"):
        assert model_digest(path, edcp.load_model(path)) == model_digest(folder, second)
    unmirrored = edcp.load_model(folder, mirroring=False)
    assert len({model_digest(folder, model) for model in (whole, second, unmirrored)}) == 3
    (folder / "fold_1/checkpoint_final.pth").unlink()
    with pytest.raises(edcp.InputError, match=r"no fold_1/checkpoint_final\.pth.*fold_1/checkpoint_best"):
        edcp.load_model(folder)
    assert len(edcp.load_model(folder, checkpoint="best").members) == 2


def test_a_folder_from_nnunet_2_2_and_numpy_1_opens(folder):
    expected = edcp.load_model(folder, folds=[0]).state_dict()
    plans = json.loads((folder / "plans.json").read_text())
    network = plans["configurations"]["3d_fullres"].pop("architecture")["arch_kwargs"]
    plans["configurations"]["3d_fullres"] |= {
        "UNet_class_name": "PlainConvUNet",
        "UNet_base_num_features": 6,
        "unet_max_num_features": 6,
        "num_pool_per_axis": [2, 2, 2],
        "n_conv_per_stage_encoder": network["n_conv_per_stage"],
        "n_conv_per_stage_decoder": network["n_conv_per_stage_decoder"],
        "pool_op_kernel_sizes": network["strides"],
        "conv_kernel_sizes": network["kernel_sizes"],
    }
    (folder / "plans.json").write_text(json.dumps(plans))
    with zipfile.ZipFile(path := folder / "fold_0/checkpoint_final.pth") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert any(b"numpy._core" in content for content in members.values())
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content.replace(b"numpy._core", b"numpy.core"))
    torch.testing.assert_close(edcp.load_model(folder, folds=[0]).state_dict(), expected)


def test_a_trainer_that_only_trains_otherwise_is_taken(folder):
    edit_checkpoints(folder, trainer_name="nnUNetTrainerNoMirroring", inference_allowed_mirroring_axes=None)
    task = edcp.load_model(folder).task
    assert task.mirror == () and not task.average_mirrors


def test_the_batch_norm_trainers_network_is_built(folder):
    from nnunetv2.training.nnUNetTrainer.variants.network_architecture.nnUNetTrainerBN import nnUNetTrainerBN
    from nnunetv2.utilities.plans_handling.plans_handler import PlansManager

    plans = PlansManager(str(folder / "plans.json"))
    network = nnUNetTrainerBN.build_network_architecture(plans, plans.get_configuration("3d_fullres"), 2, 2, False)
    edit_checkpoints(folder, trainer_name="nnUNetTrainerBN", network_weights=network.state_dict())
    images = torch.randn(1, 2, 4, 4, 4)
    torch.testing.assert_close(edcp.load_model(folder)(images), network.eval()(images))


def name_a_layer(folder):
    layers = {"nonlin": "os.mkdir", "nonlin_kwargs": {"path": str(folder / "mark")}}
    edit(
        folder / "plans.json", lambda p: p["configurations"]["3d_fullres"]["architecture"]["arch_kwargs"].update(layers)
    )


class LeavesAMark:
    def __init__(self, folder):
        self.folder = folder

    def __reduce__(self):
        return (self.folder / "mark").touch, ()


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda f: edit_plan(f, previous_stage="3d_lowres"), "cascade"),
        (lambda f: (f / "plans.json").rename(f / "plans.pkl"), "v1"),
        (lambda f: edit_checkpoints(f, trainer_name="nnUNet_Primus_S_Trainer"), "architecture of its own"),
        (lambda f: edit_checkpoints(f, trainer_name="MyTrainer"), "MyTrainer.*not installed"),
        (lambda f: edit(f / "plans.json", lambda plans: plans.update(image_reader_writer="Tiff3DIO")), "Tiff3DIO"),
        (lambda f: (f / "dataset.json").unlink(), "dataset.json"),
        (lambda f: (f / "fold_1/checkpoint_final.pth").write_bytes(b"PK\3\4"), "fold_1.*truncated"),
        (name_a_layer, "os.mkdir.*--trust"),
        (lambda f: edit_plan(f, preprocessor_name="Mine"), "Mine.*--trust"),
        (lambda f: edit_checkpoints(f, logging=LeavesAMark(f)), "checkpoint_final.*--trust"),
        (lambda f: (f / "postprocessing.pkl").write_bytes(pickle.dumps(LeavesAMark(f))), "--no-postprocessing"),
    ],
)
def test_what_is_unsupported_or_unsafe_is_named_and_never_run(folder, change, reason):
    change(folder)
    with pytest.raises(edcp.InputError, match=reason):
        edcp.load_model(folder)
    assert not (folder / "mark").exists()


def test_a_model_files_plans_are_checked_like_a_folders(folder, tmp_path):
    model = edcp.load_model(folder)
    model.origin.settings["plans"]["label_manager"] = "Mine"
    edcp.save_model(model, tmp_path / "model")
    with pytest.raises(edcp.InputError, match=r"Mine.*--trust"):
        edcp.load_model(tmp_path / "model")


def test_a_datasets_folder_lists_its_models(trained):
    with pytest.raises(edcp.InputError, match=trained.name):
        edcp.load_model(trained.parent)


def test_a_missing_extra_is_named(trained, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("edcp.networks.importers.nnunet")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "nnunetv2.utilities.get_network_from_plans", None)
    with pytest.raises(edcp.InputError, match=r"edcp\[nnunet\]"):
        edcp.load_model(trained)


def test_every_method_runs_once_source_statistics_are_in_the_file(trained, tmp_path):
    scans, path = write_scans(tmp_path / "scans", (16, 16, 12), (2, 2, 2), "RAS"), tmp_path / "model.safetensors"
    command("import", trained, "--source-scans", scans, "--no-mirroring", "--out", path)
    for method in sorted(set(method_names()) - {"background"}):
        assert segmented(path, scans, tmp_path / method, "--method", method).any(), method

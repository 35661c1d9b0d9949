import pytest
import torch
from torch.nn.functional import cross_entropy, one_hot

from edcp.inference.source import measure_source
from edcp.networks.small_unet import SmallUNet
from edcp.tasks import TASKS
from edcp.training.augmentation import Augmentation
from edcp.training.loss import segmentation_loss, targets
from edcp.training.settings import Training
from edcp.training.statistics import source_statistics
from edcp.training.trainer import Trainer
from tests.adaptation.tiny import assert_close, noise, tiny

CPU = torch.device("cpu")


def augmentation():
    return Augmentation(torch.Generator().manual_seed(0), CPU)


@pytest.mark.parametrize("size", [(32, 48), (16, 20, 24)])
@pytest.mark.parametrize("mirror", [(0, 1), (0,), ()])
def test_masks_move_with_their_images(size, mirror):
    labels = torch.zeros(12, *size, dtype=torch.uint8)
    labels[..., 3:13, 2:10] = 4
    images, moved = augmentation().plain(labels[:, None] / 4, labels, mirror)
    bright, marked = images[:, 0] > images.flatten(1).amax(1).view(-1, *[1] * len(size)) / 2, moved == 4
    assert set(moved.unique().tolist()) == {0, 4}
    assert (bright & marked).sum() > 0.93 * (bright | marked).sum()
    assert len(marked.unique(dim=0)) == len(marked)
    assert marked[..., 3 * size[-1] // 4 :].any() == (len(size) - 1 in mirror)


@pytest.mark.parametrize("shape", [(3, 12, 12), (1, 8, 8, 8)])
def test_strong_augmentation_changes_appearance_and_keeps_the_background_empty(shape):
    images = noise(16, *shape)
    images[..., :3], images[0] = 0, 0
    changed = augmentation().strong(images)
    assert changed.isfinite().all() and torch.equal(changed == 0, images == 0)
    assert 4 <= ((changed - images).flatten(1).abs().mean(1) > 0.02).sum() < 15


def test_overlapping_regions_each_get_their_labels():
    expected = [[0, 1, 1, 1], [0, 1, 0, 1], [0, 0, 0, 1]]
    assert targets(torch.tensor([[0, 1, 2, 4]]), TASKS["brats"]).tolist() == [expected]


def test_the_loss_is_cross_entropy_plus_dice():
    from monai.losses import DiceLoss

    labels, logits = (5 * noise(2, 4, 4, 4)).long(), 4 * noise(2, 5, 4, 4, 4, seed=1)
    target = targets(labels, TASKS["heart"])
    assert torch.equal(target, one_hot(labels).movedim(-1, 1).float())
    dice = DiceLoss(include_background=False, softmax=True, batch=True, smooth_nr=1, smooth_dr=1)
    assert_close(segmentation_loss(logits, target, "softmax"), cross_entropy(logits, labels) + dice(logits, target))
    assert segmentation_loss(40 * target - 20, target, "sigmoid") == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize("optimiser", ["adamw", "sgd"])
def test_the_learning_rate_follows_torchs_schedule(optimiser):
    trainer = Trainer(tiny(), TASKS["fundus"], Training(optimiser=optimiser, learning_rate=1), 200, CPU)
    plain, schedules = torch.optim.SGD(tiny().parameters(), 1), torch.optim.lr_scheduler
    schedule = schedules.PolynomialLR(plain, 200, 0.9) if optimiser == "sgd" else schedules.OneCycleLR(plain, 1, 200)
    for step in range(200):
        assert trainer.learning_rate(step) == pytest.approx(schedule.get_last_lr()[0], abs=0.03)
        plain.step()
        schedule.step()


@pytest.mark.parametrize("shape", [(2, 12, 12), (1, 8, 8, 8)])
def test_moderate_augmentation_changes_about_two_images_in_three_and_keeps_them_recognisable(shape):
    images = noise(200, *shape) + torch.linspace(-2, 2, shape[-1])
    changed = augmentation().moderate(images).flatten(1)
    assert 110 < (changed != images.flatten(1)).any(1).sum() < 155
    assert torch.cosine_similarity(changed, images.flatten(1)).min() > 0.9


def test_training_measures_the_source_statistics_that_the_library_would():
    model, batches = SmallUNet(1, 2, norm="instance"), noise(6, 1, 32, 32).split(3)
    measured = source_statistics(model, batches)
    measure_source(model, batches, "cpu")
    torch.testing.assert_close(measured, model.source_statistics, atol=1e-3, rtol=1e-3)

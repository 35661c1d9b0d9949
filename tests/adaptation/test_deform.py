import pytest
import torch
import torchvision
from torch.nn.functional import conv2d, conv3d

import edcp
from tests.adaptation import by_hand
from tests.adaptation.tiny import assert_close, noise, seeded


@pytest.fixture(params=[2**20, 20], ids=["one slab", "several slabs"])
def slabs(request, monkeypatch):
    monkeypatch.setattr("edcp.methods.parts.slabs.CPU_SLAB", request.param)
    monkeypatch.setattr("edcp.methods.parts.slabs.GPU_SLAB", request.param)


def operands(size, side=3, count=1):
    """Offsets of up to three pixels, so that many samples fall outside the image."""
    dims = len(size)
    shapes = [(count, 2, *size), (count, dims * side**dims, *size), (3, 2, *[side] * dims), (3,)]
    return [(6 * noise(*shape, seed=seed).double() - 3).requires_grad_() for seed, shape in enumerate(shapes)]


def with_gradients(out, inputs):
    return out, *torch.autograd.grad(out, list(inputs), noise(*out.shape).to(out))


@pytest.mark.parametrize("side", [1, 3, 5])
def test_values_and_gradients_equal_torchvisions(side, slabs, device):
    inputs = operands((7, 9), side, count=2)
    found = edcp.deform_conv(*(tensor.to(device) for tensor in inputs))
    expected = torchvision.ops.deform_conv2d(*inputs, padding=side // 2)
    assert_close(with_gradients(found, inputs), with_gradients(expected, inputs), 1e-9)


@pytest.mark.parametrize("moved", [0, -4, 4, -50, 50])
def test_a_volume_is_sampled_trilinearly(moved, slabs, device):
    inputs = operands((5, 3, 4))
    inputs[1].data[:, ::3] += moved
    found = edcp.deform_conv(*(tensor.to(device) for tensor in inputs))
    assert_close(with_gradients(found, inputs), with_gradients(by_hand.deform_conv(*inputs), inputs), 1e-9)


@pytest.mark.parametrize(
    ("size", "dtype", "tolerance"),
    [((16, 16, 16), torch.float32, 1e-4), ((150, 140, 2), torch.float32, 1e-4), ((16, 16, 16), torch.bfloat16, 1e-2)],
)
def test_a_volume_is_sampled_as_precisely_as_its_type_allows(size, dtype, tolerance):
    x, weight = noise(1, 1, *size).to(dtype), torch.ones(1, 1, 1, 1, 1, dtype=dtype)
    assert_close(edcp.deform_conv(x, x.new_zeros(1, 3, *size), weight), x, tolerance)


def test_a_nan_offset_spoils_only_its_own_voxel():
    x, offsets, weight, _ = (tensor.detach() for tensor in operands((4, 4, 4)))
    expected = edcp.deform_conv(x, offsets, weight)
    offsets[0, 0, 0, 0, 0] = torch.nan
    assert_close(edcp.deform_conv(x, offsets, weight).flatten(2)[..., 1:], expected.flatten(2)[..., 1:], 1e-9)


def test_gradcheck_in_3d(slabs):
    assert seeded(lambda: torch.autograd.gradcheck(edcp.deform_conv, operands((3, 3, 4)), fast_mode=True))


@pytest.mark.parametrize("size", [(6, 9), (1, 5), (5, 3, 4), (1, 1, 1)])
def test_zero_offsets_give_a_plain_convolution(size, slabs):
    x, offsets, weight, _ = operands(size, count=2)
    plain = (conv2d if len(size) == 2 else conv3d)(x, weight, padding=1)
    assert_close(edcp.deform_conv(x, 0 * offsets, weight), plain, 1e-9)


def test_operands_that_do_not_fit_are_refused():
    x, offsets, weight, _ = operands((4, 4))
    with pytest.raises(ValueError, match="offsets"):
        edcp.deform_conv(x, offsets[:, :9], weight)
    with pytest.raises(ValueError, match="odd"):
        edcp.deform_conv(x, offsets[:, :8], weight[..., :2, :2])


@pytest.mark.parametrize(("arguments", "count"), [((3, 2, True), 186), ((3, 2, False), 588), ((1, 3, True), 218)])
def test_the_prompt_has_the_published_number_of_parameters(arguments, count):
    assert sum(weight.numel() for weight in edcp.DeformablePrompt(*arguments).parameters()) == count


@pytest.mark.parametrize("decomposed", [True, False])
def test_the_prompt_follows_its_formula(dims, decomposed, slabs, device):
    prompt = seeded(lambda: edcp.DeformablePrompt(2, dims, decomposed)).to(device)
    oracle, x = seeded(lambda: by_hand.Prompt(2, dims, decomposed, 0.01)), noise(2, 2, *(5, 6, 4)[:dims])
    expected = with_gradients(torch.cat([oracle(image) for image in x.split(1)]), oracle.parameters())
    assert_close(with_gradients(prompt(x.to(device)), prompt.parameters()), expected, 1e-5)

"""Changing how an image looks, and comparing structure, in 2D and 3D."""

import torch
from torch import Tensor
from torch.nn.functional import conv2d, pad


def uniform(random: torch.Generator, low: float, high: float) -> float:
    return low + (high - low) * torch.rand((), generator=random).item()


def value_range(image: Tensor) -> tuple[Tensor, Tensor]:
    """The lowest value and the span: 0 and 1, unless the image reaches beyond them, as a z-scored one does."""
    low = image.amin().clamp(max=0)
    return low, image.amax().clamp(min=1) - low


def smooth(x: Tensor, side: int, sigma: float) -> Tensor:
    """A Gaussian filter, kept only where its window fits. On a shorter axis the window is that axis."""
    for axis in range(2, x.ndim):
        taps = min(side, x.shape[axis])
        window = (-((torch.arange(taps, device=x.device) - (taps - 1) / 2) ** 2) / (2 * sigma**2)).softmax(0)
        lines = x.reshape(1, x.shape[:axis].numel(), x.shape[axis], -1)
        filtered = conv2d(lines, window.view(1, 1, -1, 1).repeat(lines.shape[1], 1, 1, 1), groups=lines.shape[1])
        x = filtered.reshape(*x.shape[:axis], -1, *x.shape[axis + 1 :])
    return x


def blur(image: Tensor, sigma: float) -> Tensor:
    return smooth(pad(image, [2, 2] * (image.ndim - 2), mode="replicate"), 5, sigma)


def ssim(first: Tensor, second: Tensor, span: Tensor | float = 1.0) -> Tensor:
    """Mean structural similarity, with a Gaussian window of side 11 and sigma 1.5."""
    local = smooth(torch.cat([first, second, first * first + second * second, first * second]), 11, 1.5)
    mean_first, mean_second, squares, products = local.chunk(4)
    product_of_means, squared_means = mean_first * mean_second, mean_first.square() + mean_second.square()
    c1, c2 = (0.01 * span) ** 2, (0.03 * span) ** 2
    luminance = (2 * product_of_means + c1) / (squared_means + c1)
    return (luminance * (2 * (products - product_of_means) + c2) / (squares - squared_means + c2)).mean()


def saturate(colours: Tensor, factor: float) -> Tensor:
    red, green, blue = colours.split(1, 1)
    return (0.2989 * red + 0.587 * green + 0.114 * blue).lerp(colours, factor).clamp(0, 1)


def turn_hue(colours: Tensor, turns: float) -> Tensor:
    """HSV's hue moved round its circle; the brightest and the darkest channel keep their values."""
    red, green, blue = colours.split(1, 1)
    brightest = colours.amax(1, keepdim=True)
    chroma = (brightest - colours.amin(1, keepdim=True)).clamp(min=1e-12)
    past_green = torch.where(green == brightest, blue - red + 2 * chroma, red - green + 4 * chroma)
    sixths = torch.where(red == brightest, green - blue, past_green) / chroma + 6 * turns
    around = torch.cat([sixths + 5, sixths + 3, sixths + 1], 1) % 6
    return brightest - chroma * around.minimum(4 - around).clamp(0, 1)


def jitter(image: Tensor, random: torch.Generator) -> Tensor:
    """EDCP's change of appearance: brightness, contrast and saturation by up to 0.4, hue by up to 0.1, and blur."""
    low, span = value_range(image)
    x = ((image - low) / span * uniform(random, 0.6, 1.4)).clamp(0, 1)
    x = x.mean().lerp(x, uniform(random, 0.6, 1.4)).clamp(0, 1)
    if x.shape[1] == 3:
        x = turn_hue(saturate(x, uniform(random, 0.6, 1.4)), uniform(random, -0.1, 0.1))
    return blur(x, uniform(random, 0.1, 2.0)) * span + low

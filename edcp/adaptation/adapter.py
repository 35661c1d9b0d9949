"""The adapter: streams images through a method, and guards what it has learned."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from edcp.adaptation import saved_state
from edcp.adaptation.catalogue import DEFAULT_METHOD
from edcp.adaptation.guard import checked
from edcp.adaptation.method import Method, State, evenly_spaced, slices_at_once
from edcp.adaptation.network import Network
from edcp.adaptation.options import method_and_options
from edcp.errors import InputError
from edcp.hardware import choose_device, choose_precision
from edcp.networks import outputs


def adapt(
    model: nn.Module,
    method: str = DEFAULT_METHOD,
    *,
    seed: int = 0,
    device: str | torch.device | None = None,
    precision: str = "auto",
    activation: str | None = None,
    **options: Any,
) -> "Adapter":
    """Wrap a copy of `model`, any 2D or 3D segmentation network with BatchNorm, so that each call adapts and predicts.

    `device` is CUDA where present, and `precision` bfloat16 where it is native. `activation` is `sigmoid` or
    `softmax`: a saved model knows, ResUNet34 and any single output are sigmoid, and the rest default to softmax.
    """
    if activation is None:
        saved = getattr(getattr(model, "task", None), "activation", None)
        activation = saved or getattr(model, "default_activation", "softmax")
    if activation not in ("sigmoid", "softmax"):
        raise InputError(f"unknown activation {activation!r}: use sigmoid or softmax")
    chosen = choose_device(device)
    with _ordinary_tensors(chosen):
        return Adapter(Network(model, chosen, choose_precision(precision, chosen), activation), method, options, seed)


class Adapter:
    """Made by `adapt`. `updates` counts the images that changed what it learned."""

    def __init__(self, network: Network, method: str, options: dict[str, Any], seed: int) -> None:
        self.method, self.device, self.precision = method, network.device, str(network.dtype).removeprefix("torch.")
        self._build, self.options = method_and_options(method, options)
        self._network, self._random, self._seed = network, torch.Generator(), seed
        self._activation = network.activation
        self._method: Method | None = None
        self._kind: tuple[int, ...] = ()  # channels and axes, from the first image
        self.reset()

    def __call__(self, images: Tensor) -> Tensor:
        """Logits (N, K, *size) for images (N, C, *size), which are streamed one after another."""
        return self._stream(images, False, lambda logits: logits.to(images.device))

    def volume(self, slices: Tensor) -> Tensor:
        """The same for one patient's slices (S, C, H, W), which a method may first look at together."""
        return self._stream(slices, True, lambda logits: logits.to(slices.device))

    def regions(self, images: Tensor, volume: bool = False) -> Tensor:
        """As a call, or `volume`, but giving a boolean mask for each region, on the CPU."""
        return self._stream(images, volume, lambda logits: outputs.regions(logits, self._network.activation).cpu())

    def unadapted_regions(self, images: Tensor) -> Tensor:
        """The masks of the model as it was given. Nothing is learned."""
        with _ordinary_tensors(self.device):
            images = images.to(self.device)
            self._prepared(images[:1])
            logits = torch.cat([self._network(image) for image in images.split(1)])
        return outputs.regions(logits, self._network.activation).cpu()

    @property
    def shift(self) -> float:
        """How far the last image or volume is from the source data, at the first BatchNorm layer."""
        if self._last is None:
            return math.nan
        with _ordinary_tensors(self.device):
            return self._network.shift(self._last.to(self.device, torch.float32))

    @property
    def new_domain(self) -> bool:
        """Whether the method took the last image or volume as the sign of a new domain."""
        return bool((self._state or {}).get("new domain", False))

    @property
    def forward_passes(self) -> int:
        return self._network.passes["forward"]

    @property
    def backward_passes(self) -> int:
        return self._network.passes["backward"]

    @property
    def parameter_count(self) -> int:
        """How many values the method learns; known after the first image."""
        return self._method.learned_values(self._state) if self._method and self._state else 0

    def reset(self, seed: int | None = None) -> None:
        """Forget all that was learned."""
        self._seed = self._seed if seed is None else seed
        self._random.manual_seed(self._seed)
        self._network.passes.clear()
        self._state: State | None = None
        self._last: Tensor | None = None
        self.updates = 0

    def state_dict(self) -> dict[str, Tensor]:
        """All that later predictions depend on, as CPU tensors that safetensors can store."""
        counts = (self.updates, self.forward_passes, self.backward_passes)
        kind = () if self._state is None else self._kind
        return saved_state.pack(self._identity, saved_state.Saved(self._state or {}, self._random, counts, kind))

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        """Continue from `state`, which must come from the same model, method and options."""
        saved = saved_state.unpack(self._identity, state)
        with _ordinary_tensors(self.device):
            learned = None
            if saved.kind:
                image = torch.zeros(1, saved.kind[0], *[64] * saved.kind[1], device=self.device)
                learned = saved_state.placed_like(self._prepared(image).start(image), saved.state)
        self.reset(saved.random.initial_seed())
        self._random.set_state(saved.random.get_state())
        self._state, self.updates = learned, saved.counts[0]
        self._network.passes.update(forward=saved.counts[1], backward=saved.counts[2])

    @cached_property
    def _identity(self) -> saved_state.Identity:
        options = self.options | {"activation": self._activation}
        return saved_state.Identity(self.method, options, self._network.fingerprint)

    def _prepared(self, image: Tensor) -> Method:
        if self._method is None:
            self._network.explore(image)
            self._kind = (image.shape[1], image.ndim - 2)
            self._method = self._build(self._network, self._random, **self.options)
            self._method.prepare(image)
        return self._method

    def _stream(self, images: Tensor, volume: bool, deliver: Callable[[Tensor], Tensor]) -> Tensor:
        self._check_shape(images)
        state, updates, random = self._state, self.updates, self._random.get_state()
        try:
            with _ordinary_tensors(self.device):
                images = images.detach().to(torch.float32, copy=images.is_inference())
                results = self._steps(images, volume, deliver)
        except BaseException:
            self._state, self.updates = state, updates
            self._random.set_state(random)
            raise
        self._last = evenly_spaced(images) if volume else images[-1:]
        return results

    def _steps(self, images: Tensor, volume: bool, deliver: Callable[[Tensor], Tensor]) -> Tensor:
        if self._state is None or self._method is None:
            first = images[:1].to(self.device)
            self._method = self._prepared(first)
            self._state = self._method.start(first)
        method, at_once = self._method, 1
        passing: State = {}
        if volume and images.ndim == 4:
            self._state, passing = method.volume(self._state, images)
            if method.slices_are_independent():
                at_once = slices_at_once(images)
        for start in range(0, len(images), at_once):
            part = images[start : start + at_once].to(self.device, non_blocking=True)
            step = method.step(self._state | passing, part)
            logits, state, trained = checked(method, self._state, passing, step, part)
            self._state, self.updates, result = state, self.updates + trained, deliver(logits)
            if len(result) == len(images):
                return result
            if start == 0:
                results = result.new_empty(len(images), *result.shape[1:])
            results[start : start + at_once] = result
        return results

    def _check_shape(self, images: Tensor) -> None:
        if not isinstance(images, Tensor) or not images.is_floating_point():
            found = images.dtype if isinstance(images, Tensor) else type(images).__name__
            raise InputError(f"images must be a floating-point tensor, scaled as the model expects, not {found}")
        if images.ndim not in (4, 5) or not images.numel():
            raise InputError(f"images must be (N, C, H, W) or (N, C, D, H, W), not {tuple(images.shape)}")
        if self._kind and self._kind != (images.shape[1], images.ndim - 2):
            raise InputError(
                f"the model takes {self._kind[0]} channels and {self._kind[1]} axes, not {tuple(images.shape)}"
            )


@contextmanager
def _ordinary_tensors(device: torch.device) -> Iterator[None]:
    """Methods need gradients and float32, whatever mode the caller is in."""
    with torch.inference_mode(False), torch.enable_grad(), torch.autocast(device.type, enabled=False):
        yield

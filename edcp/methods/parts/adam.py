"""Adam as a function of the state. torch.optim changes its state in place, where a NaN could not be taken back."""

import torch
from torch import Tensor

from edcp.adaptation.method import State


def start_adam(learned: Tensor) -> State:
    zeros = torch.zeros_like(learned)
    return {"learned": learned, "momentum": zeros, "square": zeros, "steps": learned.new_zeros(())}


def adam(state: State, gradient: Tensor, learning_rate: float | Tensor, beta2: float = 0.999) -> State:
    steps = state["steps"] + 1
    momentum = state["momentum"].lerp(gradient, 0.1)
    square = state["square"].lerp(gradient.square(), 1 - beta2)
    direction = momentum / (1 - 0.9**steps) / ((square / (1 - beta2**steps)).sqrt() + 1e-8)
    learned = state["learned"] - learning_rate * direction
    return state | {"learned": learned, "momentum": momentum, "square": square, "steps": steps}

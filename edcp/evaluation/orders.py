"""The orders in which a source's stream can visit the other domains."""

import itertools
import math
import random
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from pydantic import PositiveInt

from edcp.errors import InputError
from edcp.settings import Settings

MOST_PERMUTATIONS = 720


class RandomOrders(Settings):
    random: PositiveInt


Order = Literal["paper", "all", "mixed", "own"] | RandomOrders | tuple[str, ...]


class Route(NamedTuple):
    """One order as it falls for one source. Every source has the same labels."""

    label: str
    domains: tuple[str, ...]
    mixed: bool = False


def routes(orders: Sequence[Order], source: str, domains: Sequence[str]) -> list[Route]:
    targets = tuple(domain for domain in domains if domain != source)
    found: list[Route] = []
    for order in orders:
        match order:
            case "paper" | "mixed":
                found.append(Route(order, targets, mixed=order == "mixed"))
            case "own":
                found.append(Route(order, (source,)))
            case "all":
                found += permutations(targets)
            case RandomOrders():
                first = 1 + sum(route.label.startswith("random ") for route in found)
                drawn = shuffles(targets, {route.domains for route in found if not route.mixed}, seed=source)
                found += [Route(f"random {first + number}", next(drawn)) for number in range(order.random)]
            case _:
                found.append(Route(" > ".join(order), tuple(domain for domain in order if domain in targets)))
    if empty := [route.label for route in found if not route.domains]:
        raise InputError(f"the order {empty[0]!r} leaves the source {source!r} no other domain to stream")
    return found


def permutations(targets: tuple[str, ...]) -> list[Route]:
    if math.factorial(len(targets)) > MOST_PERMUTATIONS:
        raise InputError(f"{len(targets)} target domains have over {MOST_PERMUTATIONS} orders; use {{random: N}}")
    return [Route(f"permutation {number}", order) for number, order in enumerate(itertools.permutations(targets), 1)]


def shuffles(targets: tuple[str, ...], taken: set[tuple[str, ...]], seed: str) -> Iterator[tuple[str, ...]]:
    """Random orders without end; one comes again only after all the others have been taken."""
    generator = random.Random(seed)
    taken = {order for order in taken if sorted(order) == sorted(targets)}
    while True:
        if len(taken) == math.factorial(len(targets)):
            taken.clear()
        if (order := tuple(generator.sample(targets, len(targets)))) not in taken:
            taken.add(order)
            yield order

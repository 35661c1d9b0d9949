"""Joining the inputs that are channels of one case."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from edcp.imaging.channels import group_channels
from edcp.segmenting.inputs import Input
from edcp.segmenting.left_out import LeftOut


def with_channels_joined(items: list[Input], names: Sequence[str], left_out: LeftOut) -> list[Input]:
    """A case stands where its first file does. A file that names no channel may hold them all, so it stays."""
    if not names:
        return items
    stems = [item.path.parent / posixpath.basename(item.name) for item in items]
    groups, others = group_channels(stems, names)
    joined = {}
    for group in groups:
        first, *further = members = [items[member] for member in group.members]
        # nnU-Net keeps red, green and blue in case_0000.png. If that is grey, it is refused once it is read.
        may_be_colour = len(names) == 3 and not further and first.path.suffix.lower() in (".png", ".bmp", ".tif")
        if group.problem and not may_be_colour:
            for item in members:
                left_out.problem(item.path, group.problem)
            continue
        name = posixpath.join(posixpath.dirname(first.name), group.name).rstrip("/") or first.path.parent.name
        joined[min(group.members)] = replace(
            first, name=name, channels=tuple(further), is_named_by_folder=not group.name
        )
    cases = {(stems[group.members[0]].parent, group.name) for group in groups if names[1:]}
    for place in others:
        if (stems[place].parent, re.sub(r"[-_. ]?[^-_. ]*$", "", stems[place].name)) in cases:
            left_out.note(items[place].path, f"none of the model's channels, {', '.join(names)}")
        else:
            joined[place] = items[place]
    return [joined[place] for place in sorted(joined)]

"""Each task's first experiment, in the forms that `dvc metrics` and `dvc plots` read."""

import json

from edcp.evaluation.records import csv_line
from edcp.report.study import Study
from edcp.report.timeline import binned


def metrics(studies: list[Study]) -> str:
    by_task = {
        study.benchmark.task_name: {
            "data": "synthetic" if study.benchmark.synthetic else "real",
            "dice": study.means("dice")["dice"].round(2).to_dict(),
        }
        for study in studies
    }
    return json.dumps(by_task, indent=2) + "\n"


def course(studies: list[Study]) -> str:
    """Dice along the first stream, and its mean so far."""
    lines = [csv_line(["task", "row", "series", "position", "dice", "running_dice"])]
    for study in studies:
        task, remark = study.benchmark.task_name, " (synthetic)" * study.benchmark.synthetic
        for row, cases in study.first_stream().items():
            points = zip(binned(cases["dice"]).items(), binned(cases["dice"].expanding().mean()), strict=True)
            lines += [
                csv_line([task, row, f"{task} {row}{remark}", round(position), round(dice, 2), round(running, 2)])
                for (position, dice), running in points
            ]
    return "".join(lines)

"""A comparison's rows as a table of methods, and as text that ends in what to do."""

import shlex
from typing import Any

import pandas as pd

from edcp.comparing.contest import BASELINE
from edcp.comparing.verdict import FEWEST_PATIENTS, HARM, LARGE, WORTH, gains_of, patients_needed, verdict_of
from edcp.segmenting.means import aligned, counted
from edcp.segmenting.measures import RATIO_ERROR


class Standings:
    """Every patient counts once, however many cases they have. `table` has a row for each method, the best first."""

    def __init__(self, rows: list[dict[str, Any]], regions: list[str]) -> None:
        self.regions, scores = regions, pd.DataFrame(rows)
        dice = [f"{region}_dice" for region in regions]
        scores["dice"], scores["position"] = scores[dice].mean(axis=1), scores.groupby("method").cumcount()
        baseline = scores[scores["method"] == BASELINE].set_index("position")["dice"]
        scores["gain"] = scores["dice"] - scores["position"].map(baseline)
        if RATIO_ERROR in scores:
            scores["ratio_absolute_error"] = scores[RATIO_ERROR].astype(float).abs()
        means = [column for column in (*dice, "dice", "gain", "ratio_absolute_error") if column in scores]
        by_patient = scores.groupby(["method", "patient"], sort=False)[means].mean()
        self.case_count, self.by_patient = len(baseline), by_patient["gain"].unstack("method").drop(columns=BASELINE)
        self.by_domain = scores.groupby(["domain", "method", "patient"])["gain"].mean().groupby(level=[0, 1]).mean()
        self.gains = gains_of(self.by_patient.to_numpy())

        table = by_patient.groupby("method", sort=False).mean()
        for name, end in {"gain_low": self.gains.low, "gain_high": self.gains.high}.items():
            table[name] = pd.Series(end, self.by_patient.columns)
        table["harmed"] = (scores["gain"] < -HARM).groupby(scores["method"]).sum()
        # The first case also pays for setting the method up.
        table["seconds"] = scores[scores["position"] >= min(1, len(baseline) - 1)].groupby("method")["seconds"].mean()
        self.table = table.sort_values("dice", ascending=False, kind="stable")

    def lines(self) -> list[str]:
        methods = list(self.table.index)
        overall = [["method", "Dice", "gain", "95% interval", "harmed", "s/case"], *map(self._overall, methods)]
        details = [[region, *self.table[f"{region}_dice"].map("{:.3f}".format)] for region in self.regions]
        if "ratio_absolute_error" in self.table:
            details.append(["ratio's error", *self.table["ratio_absolute_error"].map("{:.3f}".format)])
        if len(domains := self.by_domain.unstack("method")[methods]) > 1:
            details += [[f"gain in {domain}", *map(_signed, gains)] for domain, gains in domains.iterrows()]
        return [
            f"{counted(self.case_count, 'case')} of {counted(len(self.by_patient), 'patient')}. The gain is over "
            f"{BASELINE}, which does not adapt. A case is harmed if it loses over {HARM} Dice.",
            "",
            *aligned(overall),
            "",
            *aligned([["Dice of", *methods], *details]),
        ]

    def advice(self) -> list[str]:
        verdict = verdict_of(self.gains)
        if verdict.method is not None:
            return self._for(self.by_patient.columns[verdict.method])
        if verdict.kind == "do not adapt":
            return [f"Use --method {BASELINE}, which does not adapt: no method gains as much as {LARGE} Dice here."]
        return ["The cases are too few to tell whether adapting helps.", self._what_would_tell()]

    def _overall(self, method: str) -> list[str]:
        row = self.table.loc[method]
        interval = "" if pd.isna(row["gain_low"]) else f"{_signed(row['gain_low'])} to {_signed(row['gain_high'])}"
        against = ["", "", ""] if method == BASELINE else [_signed(row["gain"]), interval, f"{row['harmed']:.0f}"]
        return [method, f"{row['dice']:.3f}", *against, f"{row['seconds']:.3f}"]

    def _for(self, method: str) -> list[str]:
        name, *options = shlex.split(method)
        flags = shlex.join(["--method", name, *(word for option in options for word in ("--option", option))])
        _, _, gain, interval, harmed, _ = self._overall(method)
        lines = [f"Use {flags}: it gains {gain} Dice ({interval}), and harmed {harmed} of the {self.case_count} cases."]
        leads = gains_of(self.by_patient.rsub(self.by_patient[method], axis=0).to_numpy())
        as_good = self.by_patient.columns[(leads.low <= 0) & (self.gains.low > 0)].drop(method)
        if len(as_good):
            lines.append(f"These help too, and the cases do not show that they help less: {', '.join(as_good)}.")
        losses = self.by_domain.xs(method, level="method")
        if losing := list(losses.index[losses <= -WORTH]):
            lines.append(f"It lost Dice in {', '.join(losing)}: compare on each of those alone, with --domain.")
        return lines

    def _what_would_tell(self) -> str:
        if len(self.by_patient) < FEWEST_PATIENTS:
            return f"It takes at least {FEWEST_PATIENTS} patients, and often 20 or more."
        needed = patients_needed(self.by_patient.to_numpy())
        more = f"About {needed} patients like these" if needed else "Many more patients"
        return f"{more} would tell. Until then, the safe choice is --method {BASELINE}."


def _signed(gain: float) -> str:
    return f"{gain:+z.3f}"

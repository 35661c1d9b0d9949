"""How well a score that saw no labels ranks masks by their Dice, and how well a mark picks the bad ones."""

import math

import numpy as np
import pandas as pd

BAD, GOOD = 50, 80


def spearman(score: pd.Series, dice: pd.Series) -> float:
    """A score that is the same for all masks ranks none. If their Dice is, there is nothing to rank."""
    if dice.nunique() < 2 or score.isna().any():
        return math.nan
    return float(np.corrcoef(score.rank(), dice.rank())[0, 1]) if score.nunique() > 1 else 0.0


def risks(score: pd.Series, dice: pd.Series) -> np.ndarray:
    """100 less the mean Dice of the best-scored mask, of the best two, and so on. Tied masks share their Dice."""
    ordered = dice.groupby(score).transform("mean").to_numpy()[np.argsort(-score.to_numpy())]
    return np.cumsum(100 - ordered) / np.arange(1, len(ordered) + 1)


def excess_risk(score: pd.Series, dice: pd.Series) -> float:
    """The area under the risk-coverage curve, above that of ranking by the Dice itself."""
    return float(np.mean(risks(score, dice) - risks(dice, dice)))


def marked_shares(review: pd.Series, dice: pd.Series) -> list[float]:
    """The percentages marked of the bad masks, and of the good ones."""
    return [100 * review[dice < BAD].mean(), 100 * review[dice > GOOD].mean()]

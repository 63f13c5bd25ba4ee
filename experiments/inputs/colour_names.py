"""What colour a word names, by the xkcd colour survey (Randall Munroe, CC0) in Matplotlib.

A sentence encoder knows that "jade" is a colour, but seldom which.
"""

import colorsys
import functools

import numpy as np
from matplotlib.colors import XKCD_COLORS, to_rgb

_HUES_DEG = {"red": (-25, 15), "blue": (190, 255), "green": (65, 165), "yellow": (40, 65)}
HUES = tuple(_HUES_DEG)
_LEAST_SATURATION = 0.4


@functools.cache
def hue(word: str) -> np.ndarray:
    """One-hot: one of `HUES`, or some other colour. All zero for a word that names none."""
    word = word.replace("gray", "grey")  # The survey's spelling.
    if f"xkcd:{word}" not in XKCD_COLORS:
        return np.zeros(len(_HUES_DEG) + 1, np.float32)
    turns, saturation, _ = colorsys.rgb_to_hsv(*to_rgb(f"xkcd:{word}"))
    within = [
        saturation >= _LEAST_SATURATION and (360 * turns - low) % 360 < high - low
        for low, high in _HUES_DEG.values()
    ]
    return np.array([*within, not any(within)], np.float32)

"""Figures and animations in one style, drawn without a display."""

import io
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

_LAST_FRAME_MS = 1500


def panels(
    count: int, size: tuple[float, float] = (5.0, 3.2), per_row: int = 3
) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, each `size` inches."""
    columns, rows = min(count, per_row), math.ceil(count / per_row)
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def label(panel: Axes, x: str, y: str, **legend: Any) -> None:
    """Names the axes of a plot of errors, which start from zero, and adds its legend."""
    panel.set(xlabel=x, ylabel=y, ylim=(0, None))
    panel.legend(frameon=False, **legend)


def animate(
    figure: Figure,
    moving: Sequence[Artist],
    update: Callable[[int], None],
    frames: int,
    frame_s: float,
) -> bytes:
    """A GIF. Only the `moving` artists are redrawn after each `update`."""
    canvas = FigureCanvasAgg(figure)
    update(0)
    for artist in moving:
        artist.set_animated(True)
    canvas.draw()
    background, images = canvas.copy_from_bbox(figure.bbox), []
    for frame in range(frames):
        canvas.restore_region(background)
        update(frame)
        for artist in moving:
            figure.draw_artist(artist)
        images.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    # One palette for all frames is faster than one each, and does not flicker.
    samples = np.concatenate([np.asarray(images[i])[::2, ::2] for i in (0, frames // 2, -1)])
    palette = Image.fromarray(samples).quantize(255, Image.Quantize.MAXCOVERAGE)
    # Pillow matches colours coarsely, and would turn the white page into a tint near it.
    colours = np.reshape(palette.getpalette() or [], (-1, 3))
    palette.putpalette(
        np.where(colours.min(-1, keepdims=True) > 240, 255, colours).ravel().tolist()
    )
    first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
    durations = [round(1000 * frame_s)] * len(rest) + [_LAST_FRAME_MS]
    buffer = io.BytesIO()
    first.save(buffer, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    return buffer.getvalue()

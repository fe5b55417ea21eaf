"""A picture as a grid of dots, each holding the number of the thing that covers it."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from engine.tasks.puzzles.maps import Cell, WinMap
from hexa_tui.puzzles.overlay import SIGNS, WIN
from hexa_tui.puzzles.picture import Ink, Picture
from levels.placement import RED_BALL
from levels.scene import HALF_BOX
from levels.shapes import Ball, Bar, Basket, Polygon, outline

# Pillow rounds to whole pixels, so polygons are drawn larger and sampled at each dot's centre.
_ZOOM = 3
_WALL, _EARLIER, _FIRST_TRAIL = 1, 2, 3
_RING_THICKNESS = 0.12
_BOX = 2 * HALF_BOX

Dots = NDArray[np.int32]


@dataclass(frozen=True)
class Raster:
    dots: Dots
    """Indices into `inks`. 0 is empty; the shapes come last, after the walls, rings and trails."""
    inks: tuple[Ink, ...]
    first_shape: int


def rasterise(picture: Picture, across: int, down: int, walls: bool) -> Raster:
    """The box as `across` by `down` dots, which may be taller than wide."""
    marks = [Ink("black"), Ink("wall"), Ink("earlier")]
    marks += [Ink(trail.color, faint=True) for trail in picture.trails]
    marks += [Ink(ghost.color) for ghost in picture.ghosts]
    dots = np.zeros((down, across), np.int32)
    if picture.overlay:
        _draw_map(dots, picture.overlay.wins, len(marks))
        marks += [WIN, *(ink for _, ink in SIGNS.values())]
    if walls:
        dots[[0, -1], :] = dots[:, [0, -1]] = _WALL
    _draw_dotted(dots, picture)
    numbered = list(enumerate(picture.shapes, len(marks)))
    _draw_slabs(dots, [(n, shape) for n, shape in numbered if not isinstance(shape, Ball)])
    for number, shape in numbered:
        if isinstance(shape, Ball):
            _draw_ball(dots, shape, number)
    return Raster(dots, (*marks, *(Ink(shape.color) for shape in picture.shapes)), len(marks))


def _draw_map(dots: Dots, wins: WinMap, number: int) -> None:
    """Solid where a ball wins, and one faint dot to a cell where none may go."""
    down, across = dots.shape
    cells = wins.sampled(across, down)
    dots_down = 4 * down // across
    stipple = np.s_[dots_down // 2 - 1 :: dots_down, ::2]
    dots[stipple][cells[stipple] == Cell.ILLEGAL] = _WALL
    dots[cells == Cell.WON] = number


def _draw_slabs(dots: Dots, shapes: list[tuple[int, Bar | Basket]]) -> None:
    """Each part of a bar or a basket is a long, thin quadrilateral. None gets under a dot thick."""
    down, across = dots.shape
    size = across * _ZOOM
    dot, scale = size // down, size / _BOX
    image = Image.new("I", (size, size))
    pen = ImageDraw.Draw(image)
    for number, shape in shapes:
        for part in outline(shape):
            a, b, c, d = (((HALF_BOX + x) * scale, (HALF_BOX - y) * scale) for x, y in part)
            if math.dist(a, b) > math.dist(b, c):
                a, b, c, d = b, c, d, a
            if math.dist(a, b) > dot:
                pen.polygon((a, b, c, d), fill=number)
            else:
                ends = [((p[0] + q[0]) / 2, (p[1] + q[1]) / 2) for p, q in ((a, b), (c, d))]
                pen.line(ends, fill=number, width=dot + 1)
    sampled = np.asarray(image.resize((across, down), Image.Resampling.NEAREST))
    np.copyto(dots, sampled, where=sampled > 0)


def _draw_ball(dots: Dots, ball: Ball, number: int) -> None:
    """A whole number of dots across, and aligned to them, so it keeps its shape as it moves."""
    down, across = dots.shape
    dot: float = _BOX / down
    diameter = max(round(2 * ball.radius / dot), 2) * dot

    def offsets(count: int, centre: float) -> NDArray[np.float64]:
        pitch = _BOX / count
        edge = round((centre - diameter / 2) / pitch) * pitch
        return np.linspace(pitch / 2, _BOX - pitch / 2, count) - (edge + diameter / 2)

    squared = offsets(across, HALF_BOX + ball.x) ** 2
    squared = squared + offsets(down, HALF_BOX - ball.y)[:, None] ** 2
    radius = diameter / 2 - 0.05 * dot
    covered = squared <= radius**2
    if ball.name == RED_BALL:
        covered &= squared >= max(radius - max(_RING_THICKNESS, 1.1 * dot), 0) ** 2
    dots[covered] = number


def _draw_dotted(dots: Dots, picture: Picture) -> None:
    """Earlier tries, trails and ghosts: dotted, to differ from objects without colour too."""
    down, across = dots.shape
    gap = 2.2 * _BOX / down

    def plot(points: NDArray[np.complex128], number: int) -> None:
        columns = (HALF_BOX + points.real) / _BOX * across
        rows = (HALF_BOX - points.imag) / _BOX * down
        dots[rows.astype(int).clip(0, down - 1), columns.astype(int).clip(0, across - 1)] = number

    def ring(x: float, y: float, radius: float, number: int) -> None:
        turns = np.linspace(0, 2 * np.pi, 4 * math.ceil(np.pi / 2 * radius / gap) + 1)
        plot(complex(x, y) + radius * np.exp(1j * turns), number)

    def line(points: Polygon, pitch: float, number: int) -> None:
        path = np.array(points) @ np.array([1, 1j])
        travelled = np.abs(np.diff(path, prepend=path[0])).cumsum()
        plot(np.interp(np.arange(0, travelled[-1], pitch), travelled, path), number)

    for tried in picture.earlier:
        ring(*tried, _EARLIER)
    for number, trail in enumerate(picture.trails, _FIRST_TRAIL):
        if trail.points:
            line(trail.points, gap / 4 if trail.solid else gap, number)
    for number, ghost in enumerate(picture.ghosts, _FIRST_TRAIL + len(picture.trails)):
        if isinstance(ghost, Ball):
            ring(ghost.x, ghost.y, ghost.radius, number)
        else:
            for part in outline(ghost):
                line((*part, part[0]), gap, number)

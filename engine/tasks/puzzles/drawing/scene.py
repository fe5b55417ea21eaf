"""A scene as an image or as letters, and saving an image."""

from collections.abc import Callable, Iterable, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw

from engine.core.errors import InputError
from levels.geometry import distance_to
from levels.scene import HALF_BOX
from levels.shapes import Ball, Point, Shape, outline
from skills.documents import write_new

PAPER, INK, FAINT = "#fdfcf9", "#262b35", "#6f7683"
COLORS = {
    "red": "#e8562a",
    "green": "#10a884",
    "blue": "#3d86f0",
    "purple": "#a862e6",
    "gray": "#858e9c",
}
"""Any other is drawn in ink."""
_ZOOM = 3  # Pillow does not smooth edges, so everything is drawn larger and reduced.
_LETTERS = {"red": "rR", "green": "gG", "blue": "bB", "purple": "pP", "gray": "=%"}
"""For an object that is fixed, and for one that moves."""
_ROWS = 24
_COLUMNS = 2 * _ROWS
_CELL = 2 * HALF_BOX / _ROWS


def scene_image(
    shapes: Iterable[Shape], size: int, backdrop: Image.Image | None = None
) -> Image.Image:
    """A square RGB image. A backdrop is stretched over the whole box, behind the objects."""
    large = size * _ZOOM
    paper = backdrop or Image.new("RGB", (1, 1), PAPER)
    image = paper.resize((large, large), Image.Resampling.NEAREST)
    pen = ImageDraw.Draw(image)
    draw_shapes(pen, shapes, large)
    pen.rectangle((0, 0, large - 1, large - 1), outline=INK, width=_ZOOM)
    return image.reduce(_ZOOM)


def draw_shapes(
    pen: ImageDraw.ImageDraw,
    shapes: Iterable[Shape],
    size: int,
    shade: Callable[[str], str | tuple[int, ...]] = str,
    outline_width: int = 0,
) -> None:
    """Solid, unless an outline's width is given. The box is `size` pixels wide."""
    for shape in shapes:
        color = shade(COLORS.get(shape.color, INK))
        if isinstance(shape, Ball):
            centre = to_pixels((shape.x, shape.y), size)
            radius = shape.radius * size / (2 * HALF_BOX)
            pen.circle(centre, radius, None if outline_width else color, color, outline_width)
            continue
        for part in outline(shape):
            corners = [to_pixels(corner, size) for corner in part]
            if outline_width:
                pen.line([*corners, corners[0]], color, outline_width)
            else:
                pen.polygon(corners, color)


def to_pixels(point: Point, size: int) -> Point:
    scale = size / (2 * HALF_BOX)
    return (HALF_BOX + point[0]) * scale, (HALF_BOX - point[1]) * scale


def scene_text(shapes: Sequence[Shape]) -> str:
    edge = f"+{'-' * _COLUMNS}+"
    rows = (
        "".join(_letter(shapes, column, row) for column in range(_COLUMNS)) for row in range(_ROWS)
    )
    return "\n".join([edge, *(f"|{row}|" for row in rows), edge])


def _letter(shapes: Sequence[Shape], column: int, row: int) -> str:
    centre = (column + 0.5) * _CELL / 2 - HALF_BOX, HALF_BOX - (row + 0.5) * _CELL
    nearest = min(reversed(shapes), key=lambda shape: distance_to(shape, centre))
    if distance_to(nearest, centre) > _CELL / 3:
        return " "
    return _LETTERS.get(nearest.color, "#@")[nearest.dynamic]


def save_image(image: Image.Image, path: Path, format: str, **options: Any) -> None:
    content = BytesIO()
    image.save(content, format, **options)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        write_new(path, content.getvalue())
    except FileExistsError:
        raise InputError(
            f"{path} already exists, and is not overwritten. Choose another name."
        ) from None

"""The box and its objects as an image."""

from collections.abc import Callable, Iterable

from PIL import Image, ImageDraw

from levels.scene import HALF_BOX
from levels.shapes import Ball, Point, Shape, outline

PAPER, INK = "#fdfcf9", "#262b35"
COLORS = {
    "red": "#e8562a",
    "green": "#10a884",
    "blue": "#3d86f0",
    "purple": "#a862e6",
    "gray": "#858e9c",
}
"""Any other is drawn in ink."""
_ZOOM = 3  # Pillow does not smooth edges, so everything is drawn larger and reduced.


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
            centre, radius = (
                to_pixels((shape.x, shape.y), size),
                shape.radius * size / (2 * HALF_BOX),
            )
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

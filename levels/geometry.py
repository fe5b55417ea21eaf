"""Distances between true outlines: a basket is open, flared and may be turned."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from levels.shapes import Ball, Bar, Basket, Point, Polygon, Shape, outline


class Bounds(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float


def bounds(shape: Shape) -> Bounds:
    if isinstance(shape, Ball):
        x, y, radius = shape.x, shape.y, shape.radius
        return Bounds(x - radius, y - radius, x + radius, y + radius)
    xs, ys = zip(*(point for part in outline(shape) for point in part), strict=True)
    return Bounds(min(xs), min(ys), max(xs), max(ys))


def ends(bar: Bar) -> tuple[Point, Point]:
    """The two ends of a bar's centre line, in the direction of its angle."""
    return bar.to_world((-bar.length / 2, 0.0)), bar.to_world((bar.length / 2, 0.0))


def distance_to(shape: Shape, point: Point) -> float:
    """How far a point is from an object: 0 inside it."""
    x, y = point[0] - shape.x, point[1] - shape.y
    if isinstance(shape, Ball):
        return max(0.0, math.hypot(x, y) - shape.radius)
    cos, sin = math.cos(math.radians(shape.angle)), math.sin(math.radians(shape.angle))
    local = x * cos + y * sin, y * cos - x * sin
    if isinstance(shape, Bar):
        beyond = abs(local[0]) - shape.length / 2, abs(local[1]) - shape.thickness / 2
        return math.hypot(max(beyond[0], 0.0), max(beyond[1], 0.0))
    return min(_point_gap(local, part) for part in shape.parts())


def may_reach(shape: Shape, point: Point, distance: float) -> bool:
    """A quick way to rule out a basket that is far off, as measuring to one is slow."""
    if not isinstance(shape, Basket):
        return True
    size = max(shape.rim_width, shape.floor_width) / 2 + shape.height + 2 * shape.wall
    return math.dist(point, (shape.x, shape.y)) <= size + distance


def gap(shape: Shape, other: Shape) -> float:
    """The distance between two objects' surfaces: 0 if they touch or overlap."""
    if isinstance(shape, Ball):
        return max(0.0, distance_to(other, (shape.x, shape.y)) - shape.radius)
    if isinstance(other, Ball):
        return gap(other, shape)
    return min(_polygon_gap(one, two) for one in outline(shape) for two in outline(other))


def _edges(polygon: Polygon) -> Iterator[tuple[Point, Point]]:
    return zip(polygon, (*polygon[1:], polygon[0]), strict=True)


def _point_gap(point: Point, polygon: Polygon) -> float:
    """Polygons are convex and wind anticlockwise, so only edges facing the point can be nearest."""
    nearest = math.inf
    for (ax, ay), (bx, by) in _edges(polygon):
        ex, ey, px, py = bx - ax, by - ay, point[0] - ax, point[1] - ay
        if ex * py < ey * px:
            along = (px * ex + py * ey) / (ex * ex + ey * ey)
            along = 0.0 if along < 0 else 1.0 if along > 1 else along
            if (distance := math.hypot(px - along * ex, py - along * ey)) < nearest:
                nearest = distance
    return 0.0 if nearest == math.inf else nearest


def _polygon_gap(one: Polygon, two: Polygon) -> float:
    if not (_has_parting_edge(one, two) or _has_parting_edge(two, one)):
        return 0.0
    return min(_point_gap(point, b) for a, b in ((one, two), (two, one)) for point in a)


def _has_parting_edge(polygon: Polygon, other: Polygon) -> bool:
    return any(
        all((bx - ax) * (y - ay) < (by - ay) * (x - ax) for x, y in other)
        for (ax, ay), (bx, by) in _edges(polygon)
    )

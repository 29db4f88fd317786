"""A ray tracer: small immutable objects and overloaded operators."""

import math
from dataclasses import dataclass

from . import Step


@dataclass(slots=True)
class Vector:
    x: float
    y: float
    z: float

    def __add__(self, other: "Vector") -> "Vector":
        return Vector(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other: "Vector") -> "Vector":
        return Vector(self.x - other.x, self.y - other.y, self.z - other.z)

    def __mul__(self, factor: float) -> "Vector":
        return Vector(self.x * factor, self.y * factor, self.z * factor)

    def dot(self, other: "Vector") -> float:
        return self.x * other.x + self.y * other.y + self.z * other.z

    def unit(self) -> "Vector":
        return self * (1 / math.sqrt(self.dot(self)))


@dataclass
class Ball:
    centre: Vector
    radius: float
    colour: Vector

    def distance(self, origin: Vector, direction: Vector) -> float:
        to_centre = self.centre - origin
        along = to_centre.dot(direction)
        inside = self.radius**2 - to_centre.dot(to_centre) + along * along
        if inside < 0 or (hit := along - math.sqrt(inside)) < 1e-6:
            return math.inf
        return hit


SKY = Vector(0.4, 0.6, 0.9)
SUN = Vector(1.0, 2.0, -1.0).unit()
BALLS = [
    Ball(Vector(0.0, -101.0, 4.0), 100.0, Vector(0.5, 0.5, 0.5)),
    Ball(Vector(-1.2, 0.0, 4.0), 1.0, Vector(0.9, 0.2, 0.2)),
    Ball(Vector(1.1, 0.0, 5.0), 1.0, Vector(0.2, 0.9, 0.3)),
    Ball(Vector(0.2, -0.6, 2.8), 0.4, Vector(0.9, 0.8, 0.1)),
]


def shade(origin: Vector, direction: Vector, bounces: int) -> Vector:
    nearest, distance = None, math.inf
    for ball in BALLS:
        if (candidate := ball.distance(origin, direction)) < distance:
            nearest, distance = ball, candidate
    if nearest is None or bounces == 0:
        return SKY
    point = origin + direction * distance
    normal = (point - nearest.centre).unit()
    lit = all(ball.distance(point, SUN) == math.inf for ball in BALLS)
    light = max(normal.dot(SUN), 0.1) if lit else 0.1
    mirrored = direction - normal * (2 * direction.dot(normal))
    return nearest.colour * light + shade(point, mirrored, bounces - 1) * 0.3


def raytrace() -> Step:
    eye = Vector(0.0, 0.0, 0.0)
    axis = [pixel / 14 - 0.5 for pixel in range(14)]
    return lambda: [
        shade(eye, Vector(x, y, 1.0).unit(), 3) for y in axis for x in axis
    ]

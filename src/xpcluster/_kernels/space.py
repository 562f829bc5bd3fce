"""The coordinates that clustering works in."""

from dataclasses import dataclass

from xpcluster._arrays import Array, HostArray, beside, namespace


@dataclass(frozen=True)
class Space:
    """Maps a stored row x to the point (x - shift) * scale, in float64.

    Kernels apply it to each row as they read it, so standardizing needs no copy of the data.
    Both parts are None where rows are used as they are.
    """

    shift: HostArray | None = None
    scale: HostArray | None = None

    @property
    def plain(self) -> bool:
        return self.scale is None

    def enter(self, rows: Array) -> Array:
        xp = namespace(rows)
        points = xp.astype(rows, xp.float64, copy=False)
        return points if self.plain else (points - beside(points, self.shift)) * beside(points, self.scale)

    def leave(self, points: Array) -> Array:
        return points if self.plain else points / beside(points, self.scale) + beside(points, self.shift)

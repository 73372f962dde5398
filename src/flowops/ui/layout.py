"""Pixel coordinates of a canvas's nodes and edges."""

from functools import lru_cache
from itertools import groupby

from flowops._utils.json import JsonObject
from flowops.ui.layers import GraphTopology, LayeredLayout, compute_layering

ADD_BUTTON = "add"  # the button that follows the results
_WIDTH, _HEIGHT, _GAP = 216, 72, 28
_ADD_WIDTH, _ADD_HEIGHT = 140, 40
_ARROWHEAD = 7


@lru_cache(maxsize=64)
def compute_layouts(topology: GraphTopology) -> JsonObject:
    """Return a horizontal and a vertical layout. The page uses the one that fits its window better."""
    layout = compute_layering(topology._replace(results=(*topology.results, ADD_BUTTON)))
    return {
        "across": _OrientedLayout(layout, is_horizontal=True).to_json(topology),
        "down": _OrientedLayout(layout, is_horizontal=False).to_json(topology),
    }


class _OrientedLayout:
    """A layout in one direction. Length is measured along the edges, breadth across them."""

    def __init__(self, layout: LayeredLayout, *, is_horizontal: bool) -> None:
        self._layout, self._is_horizontal = layout, is_horizontal
        self._length, self._breadth = self._to_xy(_WIDTH, _HEIGHT)
        self._pitch = self._length + (60 if is_horizontal else 48)
        first = min(layout.centers.values())
        self._centers = {
            vertex: round((center - first) * (self._breadth + _GAP) + self._breadth / 2)
            for vertex, center in layout.centers.items()
        }

    def _to_xy(self, along: int, across: int) -> tuple[int, int]:
        return (along, across) if self._is_horizontal else (across, along)

    def to_json(self, topology: GraphTopology) -> JsonObject:
        layer_index = self._layout.layer_index
        boxes = {
            node: (*self._to_xy(layer * self._pitch, self._centers[node] - self._breadth // 2), _WIDTH, _HEIGHT)
            for node, layer in layer_index.items()
        }
        add_size = (_WIDTH, _ADD_HEIGHT) if self._is_horizontal else (_ADD_WIDTH, _HEIGHT)
        boxes[ADD_BUTTON] = (*boxes[ADD_BUTTON][:2], *add_size)
        corners = [(left + width, top + height) for left, top, width, height in boxes.values()]
        width, height = map(max, zip(*corners, self._to_xy(0, max(self._centers.values())), strict=True))
        paths = [self._build_path(*edge) for edge in topology.edges]
        return {"width": width, "height": height, "boxes": boxes, "paths": paths}

    def _build_path(self, source: str, target: str) -> str:
        """Return an SVG path that is straight through dummy nodes and curves only between layers."""
        first, last = (self._layout.layer_index[node] for node in (source, target))
        crossed = range(first + 1, last) if (source, target) in self._layout.routed else ()
        point = (first * self._pitch + self._length, self._centers[source])
        path = [f"M{self._format_point(*point)}"]
        for center, group in groupby(crossed, lambda layer: self._centers[source, layer]):
            layers = list(group)
            path.append(self._format_curve(point, (layers[0] * self._pitch, center)))
            point = (layers[-1] * self._pitch + self._length, center)
            path.append(f"L{self._format_point(*point)}")
        return "".join([*path, self._format_curve(point, (last * self._pitch - _ARROWHEAD, self._centers[target]))])

    def _format_curve(self, start: tuple[int, int], end: tuple[int, int]) -> str:
        offset = abs(end[0] - start[0]) // 2
        points = [(start[0] + offset, start[1]), (end[0] - offset, end[1]), end]
        return "C" + " ".join(self._format_point(*point) for point in points)

    def _format_point(self, along: int, across: int) -> str:
        return f"{along} {across}" if self._is_horizontal else f"{across} {along}"

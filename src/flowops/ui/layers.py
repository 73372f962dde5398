"""Layered graph layout by Sugiyama's method, independent of pixel sizes and direction.

An edge gets a dummy node in each layer that it crosses. Edges from one node share their dummy nodes.
"""

from bisect import bisect_right, insort
from collections import defaultdict
from itertools import accumulate, pairwise
from statistics import fmean, median
from typing import NamedTuple

from flowops.analysis.ordering import sort_topologically

_DUMMY_BREADTH = 0.2  # relative to a node plus its gap
_MAX_DUMMY_NODES = 3000  # the count can be quadratic in the steps; the longest edges then get none
_SWEEPS = 4

type Vertex = str | tuple[str, int]  # a node id, or a dummy node as (source id, layer)
type Adjacency = dict[Vertex, list[Vertex]]


class GraphTopology(NamedTuple):
    """Node ids and edges. Triggers form the first layer and results the last, each in the given order."""

    triggers: tuple[str, ...]
    steps: tuple[str, ...]
    results: tuple[str, ...]
    edges: tuple[tuple[str, str], ...]


class LayeredLayout(NamedTuple):
    """The layer and the position within it of each vertex."""

    layer_index: dict[str, int]
    centers: dict[Vertex, float]  # position within the layer, in node breadths
    routed: set[tuple[str, str]]  # the edges that have dummy nodes


def compute_layering(topology: GraphTopology) -> LayeredLayout:
    layer_index = _assign_layers(topology)
    layers: list[list[Vertex]] = [[] for _ in range(max(layer_index.values()) + 1)]
    for node in (*topology.triggers, *topology.steps, *topology.results):
        layers[layer_index[node]].append(node)
    predecessors: Adjacency = defaultdict(list)
    successors: Adjacency = defaultdict(list)
    routed, last_layers, remaining = set(), dict(layer_index), _MAX_DUMMY_NODES
    for source, target in sorted(topology.edges, key=lambda edge: layer_index[edge[1]] - layer_index[edge[0]]):
        reached, end = last_layers[source], layer_index[target]
        if not 0 <= end - 1 - reached <= remaining:
            continue
        dummies = [(source, layer) for layer in range(reached + 1, end)]
        for dummy in dummies:
            layers[dummy[1]].append(dummy)
        start = source if reached == layer_index[source] else (source, reached)
        for upper, lower in pairwise([start, *dummies, target]):
            predecessors[lower].append(upper)
            successors[upper].append(lower)
        routed.add((source, target))
        last_layers[source], remaining = end - 1, remaining - len(dummies)
    layers = _reduce_crossings(layers, predecessors, successors, first_movable=bool(topology.triggers))
    return LayeredLayout(layer_index, _assign_centers(layers, predecessors, successors), routed)


def _assign_layers(topology: GraphTopology) -> dict[str, int]:
    """Assign each node a layer after its dependencies. One edge of each cycle points backwards."""
    sources: dict[str, list[str]] = {node: [] for node in (*topology.triggers, *topology.steps, *topology.results)}
    targets: dict[str, list[str]] = {node: [] for node in sources}
    for source, target in topology.edges:
        sources[target].append(source)
        targets[source].append(target)
    steps = sort_topologically({step: sources[step] for step in topology.steps}).nodes
    layer_index = dict.fromkeys(topology.triggers, 0)
    for step in steps:
        bounds = (layer_index[each] + 1 for each in sources[step] if each in layer_index)
        layer_index[step] = max([bool(topology.triggers), *bounds])
    layer_index |= dict.fromkeys(topology.results, max(layer_index.values(), default=-1) + 1)
    for step in reversed(steps):
        if len(targets[step]) > len(sources[step]):  # a later layer shortens more edges than it lengthens
            layer_index[step] = max(layer_index[step], min(layer_index[each] for each in targets[step]) - 1)
    return layer_index


def _reduce_crossings(
    layers: list[list[Vertex]], predecessors: Adjacency, successors: Adjacency, first_movable: int
) -> list[list[Vertex]]:
    """Sweep the layers down and up with the barycenter heuristic; return the order with the fewest crossings."""
    rank = {vertex: (n + 0.5) / len(layer) for layer in layers for n, vertex in enumerate(layer)}
    movable = layers[first_movable:-1]
    attempts = []
    for sweep in range(2 * _SWEEPS):
        neighbors = successors if sweep % 2 else predecessors
        for layer in reversed(movable) if sweep % 2 else movable:
            if len(layer) > 1:
                layer.sort(key=lambda vertex: fmean([rank[other] for other in neighbors[vertex] or [vertex]]))
                rank.update((vertex, (n + 0.5) / len(layer)) for n, vertex in enumerate(layer))
        attempts.append((sum(_count_crossings(layer, successors, rank) for layer in layers), list(map(list, layers))))
        if not attempts[-1][0]:
            break
    return min(attempts, key=lambda attempt: attempt[0])[1]


def _count_crossings(layer: list[Vertex], successors: Adjacency, rank: dict[Vertex, float]) -> int:
    ends: list[float] = []
    crossings = 0
    for end in (*sorted(map(rank.__getitem__, successors[vertex])) for vertex in layer):
        crossings += len(ends) - bisect_right(ends, end)
        insort(ends, end)
    return crossings


def _assign_centers(layers: list[list[Vertex]], predecessors: Adjacency, successors: Adjacency) -> dict[Vertex, float]:
    """Align each vertex with its neighbors as far as the other vertices of its layer allow."""
    packed: dict[Vertex, float] = {}
    for layer in layers:
        breadths = [1 if isinstance(vertex, str) else _DUMMY_BREADTH for vertex in layer]
        ends = list(accumulate(breadths))
        for vertex, breadth, end in zip(layer, breadths, ends, strict=True):
            packed[vertex] = end - (breadth + ends[-1]) / 2
    centers = dict(packed)
    for neighbors, sweep in (predecessors, layers[1:]), (successors, layers[-2::-1]), (predecessors, layers[1:]):
        for layer in sweep:
            samples = [
                [median([centers[other] for other in neighbors[vertex] or [vertex]]) - packed[vertex]]
                * (1 + bool(neighbors[vertex]) + isinstance(vertex, tuple))  # dummy nodes weigh most
                for vertex in layer
            ]
            shifts = _compute_isotonic_fit(samples, pool_all=layer is layers[-1])
            centers.update((vertex, packed[vertex] + shift) for vertex, shift in zip(layer, shifts, strict=True))
    return centers


def _compute_isotonic_fit(samples: list[list[float]], *, pool_all: bool) -> list[float]:
    """Fit a non-decreasing value to each sample list by pooling adjacent violators around their median."""
    pools: list[tuple[list[float], int]] = []
    for values in samples:
        size = 1
        while pools and (pool_all or _get_median(pools[-1][0]) > _get_median(values)):
            pooled, earlier_size = pools.pop()
            values, size = sorted(pooled + values), size + earlier_size
        pools.append((values, size))
    return [_get_median(values) for values, size in pools for _ in range(size)]


def _get_median(ordered: list[float]) -> float:
    return (ordered[len(ordered) // 2] + ordered[~(len(ordered) // 2)]) / 2

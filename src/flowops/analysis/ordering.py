"""Topological sorting, with cycle detection."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

lazy import networkx

type Graph = Mapping[str, Collection[str]]


class TopologicalOrder(NamedTuple):
    """A graph's nodes with dependencies first, and its cycles."""

    nodes: list[str]  # in input order, except that dependencies come first
    cycles: list[list[str]]  # one per strongly connected component; each ends with its first node
    cyclic: set[str]


def sort_topologically(graph: Graph) -> TopologicalOrder:
    """Sort the nodes after their dependencies, ignoring dependencies that are not in `graph`."""
    ordered: dict[str, None] = {}
    seen: set[str] = set()
    has_cycle = False
    for start in graph:
        stack = [] if start in seen else [(start, iter(graph[start]))]
        seen.add(start)
        while stack:
            for dependency in stack[-1][1]:
                if dependency in graph and dependency not in seen:
                    seen.add(dependency)
                    stack.append((dependency, iter(graph[dependency])))
                    break
                has_cycle |= dependency in seen and dependency not in ordered
            else:
                ordered[stack.pop()[0]] = None
    return TopologicalOrder(list(ordered), *(_find_cycles(graph) if has_cycle else ([], set())))


def _find_cycles(graph: Graph) -> tuple[list[list[str]], set[str]]:
    digraph: networkx.DiGraph[str] = networkx.DiGraph(
        (node, dependency) for node in graph for dependency in graph[node] if dependency in graph
    )
    position = {node: index for index, node in enumerate(graph)}
    cycles, cyclic = [], set()
    for component in networkx.strongly_connected_components(digraph):
        first = min(component, key=position.__getitem__)
        if second := next((dependency for dependency in graph[first] if dependency in component), None):
            cycles.append([first, *networkx.shortest_path(digraph.subgraph(component), second, first)])
            cyclic |= component
    return sorted(cycles, key=lambda cycle: position[cycle[0]]), cyclic

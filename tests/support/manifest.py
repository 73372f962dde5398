"""Builders of Manifest exports, for tests of `flowops import manifest`."""

from itertools import pairwise

CITY = {"name": "city", "type": "string", "description": "Where", "optional": False}
DAYS = {"name": "days", "type": "integer", "description": "", "optional": True}
TABLE = {
    "columns": [
        {"key": "item", "header": "{{ Item }}", "type": "text"},
        {"key": "price", "header": "Price", "type": "number"},
        {"key": "buy", "header": "Buy", "type": "action"},
    ],
    "rows": [{"item": "{% lamp %}", "price": 12}],
}
POSTS = {"posts": [{"id": "p1", "title": "Hello", "category": "News", "tags": ["a"], "author": None}]}


def build_node(slug, type_, **parameters):
    return {"id": f"id-{slug}", "slug": slug, "type": type_, "name": slug.title(), "parameters": parameters}


def build_trigger(slug, *parameters, **fields):
    return build_node(slug, "UserIntent", **{"toolName": slug, "parameters": list(parameters), **fields})


def build_graph(name, nodes, *paths, **fields):
    """Build a graph flow; each of `paths` is slugs joined by `>`, and `view:NAME` selects a button's handle."""
    pairs = [pair for path in paths for pair in pairwise(path.split(">"))]
    connections = [
        {
            "sourceNodeId": f"id-{start.partition(':')[0]}",
            "sourceHandle": f"action:{start.partition(':')[2]}" if ":" in start else "main",
            "targetNodeId": f"id-{end.partition(':')[0]}",
            "targetHandle": "main",
        }
        for start, end in pairs
    ]
    return {"id": name, "name": name, "nodes": nodes, "connections": connections, **fields}


def build_list_flow(name, **fields):
    """Build a flow in Manifest's older list format."""
    return {"id": name, "name": name, "toolName": name.lower(), "isActive": True, **fields}


def build_api_call_files(api_parameters, text="{{ call.body }}"):
    """Return the export of a flow with one `ApiCall` node that has `api_parameters`."""
    nodes = [
        build_trigger("go", CITY, DAYS),
        build_node("call", "ApiCall", **api_parameters),
        build_node("say", "Return", text=text),
    ]
    return {"f.json": build_graph("F", nodes, "go>call>say")}


def call_for_views(project, tool):
    return project.call(tool, {})["structuredContent"]["views"]

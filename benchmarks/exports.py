"""Generated FlowyPrompt and Manifest exports, to import."""

from itertools import pairwise


def make_flowyprompt_export(flows: int, length: int = 3) -> dict:
    """Each flow chains `length` saved templates of its own."""

    def make_template(n: int, k: int) -> dict:
        text = f"Part {k} of brief {n} on {{topic}}." + (f" Go on from {{t{k - 1}_result}}" if k else "")
        return {"id": f"saved-{n}-{k}", "title": f"Brief {n} part {k}", "template": text, "variables": ["topic"]}

    def make_flow(n: int) -> dict:
        nodes = [{"id": "in", "type": "multi_input", "data": {"variables": ["topic"]}}]
        for k in range(length):
            data = {"label": f"Part {k}", "selectedTemplateId": f"saved-{n}-{k}"}
            nodes.append({"id": f"t{k}", "type": "template", "data": data})
        edges = [{"source": start["id"], "target": end["id"]} for start, end in pairwise(nodes)]
        return {"metadata": {"name": f"Brief {n}"}, "nodes": nodes, "edges": edges}

    templates = [make_template(n, k) for n in range(flows) for k in range(length)]
    return {"templates": templates, "flows": list(map(make_flow, range(flows)))}


def make_manifest_export(flows: int, length: int = 3) -> list[dict]:
    """Each flow makes `length` requests, one after the other, and returns a part of the last response."""

    def make_node(slug: str, kind: str, **parameters: object) -> dict:
        return {"id": f"id-{slug}", "slug": slug, "type": kind, "name": slug, "parameters": parameters}

    def make_flow(n: int) -> dict:
        nodes = [
            make_node("go", "UserIntent", toolName=f"look_up_{n}", parameters=[{"name": "city", "type": "string"}])
        ]
        for k in range(length):
            url = f"https://api.example.com/{n}/{k}?q={{{{ {f'call{k - 1}.body.id' if k else 'go.city'} }}}}"
            nodes.append(make_node(f"call{k}", "ApiCall", url=url, headers=[{"key": "Accept", "value": "text/plain"}]))
        nodes.append(make_node("say", "Return", text=f"Answer {n}: {{{{ call{length - 1}.body.name }}}}"))
        connections = [{"sourceNodeId": start["id"], "targetNodeId": end["id"]} for start, end in pairwise(nodes)]
        return {"id": f"flow-{n}", "name": f"Look up {n}", "nodes": nodes, "connections": connections}

    return list(map(make_flow, range(flows)))

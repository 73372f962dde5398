"""Convert a view node and its stored sample data to a `views` entry."""

from flowops._utils.json import JsonObject
from flowops.importers.draft import drop_empty
from flowops.importers.manifest.graph import UntranslatableError
from flowops.importers.manifest.references import NodeScope
from flowops.importers.templating import escape_json
from flowops.model.views import ITEM_KEYS, REQUIRED_ITEM_KEYS

_LAYOUT_BY_TYPE = {"StatCard": "stat-card", "PostList": "post-list", "Interface": "table"}
_ITEMS_KEY_BY_LAYOUT = {"table": "rows", "post-list": "posts", "stat-card": "stats"}
_COLUMN_TYPES = ("number", "date", "badge", "link")


def convert_view(scope: NodeScope) -> JsonObject:
    node, action_keys = scope.node, scope.node.action_keys
    layout = node.parameters.get("layoutTemplate") or _LAYOUT_BY_TYPE[node.type]
    if layout not in _ITEMS_KEY_BY_LAYOUT:
        raise UntranslatableError(f"there is no layout like `{layout}`")
    stored = node.parameters.get("mockData") or {}
    data, key = stored.get("data") or stored, _ITEMS_KEY_BY_LAYOUT[layout]
    if data.get(key) is None:
        raise UntranslatableError(f"it holds no {key} to show; write the view by hand, with `{key}:`")
    items = [_convert_post(item, scope) for item in data[key]] if key == "posts" else data[key]
    listed = [_convert_column(column, scope) for column in data.get("columns") or ()] if layout == "table" else []
    columns = list(filter(None, listed))
    present = dict.fromkeys(*item for item in items)
    kept = {*ITEM_KEYS.get(layout, present), *action_keys}
    if dropped := [f"`{name}`" for name in present if name not in kept]:
        scope.warn(f"a {layout} view does not show {', '.join(dropped)}, so that is left out")
    # Lint reports a key that no item has, so such keys are added as empty strings.
    missing = [name for name in (*(column["key"] for column in columns), *action_keys) if name not in present]
    blank = dict.fromkeys([*missing, *REQUIRED_ITEM_KEYS.get(layout, ())], "")
    kept.update(blank)
    items = [{name: value for name, value in (item | blank | item).items() if name in kept} for item in items]
    return drop_empty(layout=layout, title=escape_json(node.name), columns=columns) | {key: escape_json(items)}


def _convert_post(post: JsonObject, scope: NodeScope) -> JsonObject:
    """Reduce `author` to a name, and move `category` to the front of `tags`."""
    category, tags, author = post.get("category"), post.get("tags") or [], post.get("author")
    kept = {key: value for key, value in post.items() if value is not None}
    if isinstance(author, dict) and "name" in author:
        kept["author"] = author["name"]
        if len(author) > 1:
            scope.warn("a post-list view shows only the `name` of an author, so the rest is left out")
    if not isinstance(category, str) or not isinstance(tags, list):
        return kept
    del kept["category"]
    return kept | drop_empty(tags=tags if category in tags or not category else [category, *tags])


def _convert_column(column: JsonObject, scope: NodeScope) -> JsonObject | None:
    if column.get("type") == "action":
        scope.warn(f"the action column `{column['key']}` is left out; connected buttons become `actions`")
        return None
    column_type = column.get("type") if column.get("type") in _COLUMN_TYPES else None
    return {"key": column["key"]} | drop_empty(header=escape_json(column.get("header")), type=column_type)

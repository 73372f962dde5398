"""The entries of `views`: results that the client renders as a user interface."""

from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from flowops.model.base import Expression, Model, doc, make_shorthand, match_regex
from flowops.model.modifiers import Conditional

# The keys of each layout; the first is required.
LAYOUT_KEYS = {
    "table": ("rows", "columns"),
    "post-list": ("posts", "hosts"),
    "stat-card": ("stats",),
    "html": ("file", "data", "hosts"),
}
# The keys that these layouts show of each item. A table shows its columns.
ITEM_KEYS = {
    "post-list": ("title", "excerpt", "author", "date", "image", "tags", "url"),
    "stat-card": ("label", "value", "change"),
}
REQUIRED_ITEM_KEYS = {"post-list": ("title",), "stat-card": ("label", "value")}

HOST_PATTERN = r"[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*(?::[0-9]{1,5})?"
Host = Annotated[
    str, *match_regex(rf"(?:https?://)?(?:\*\.)?{HOST_PATTERN}", "a host such as images.example.com or *.example.com")
]


class ColumnSpec(Model):
    """One column of a table."""

    key: str = doc("The key of each row that fills this column.")
    header: str | None = doc("The heading. Default: the key.", None)
    type: Literal["text", "number", "date", "badge", "link"] = doc("How cells are shown and sorted.", "text")


Column = Annotated[ColumnSpec, make_shorthand("key", str | ColumnSpec)]


class Action(Model):
    """A button that calls a trigger's tool."""

    label: str = doc("The button's text. May contain expressions.", min_length=1)
    flow: str | None = doc("The id of the flow to call. Default: this one.", None)
    trigger: str | None = doc("The trigger to call, if that flow has several.", None)
    args: dict[str, Any] = doc("The arguments. They may read `item`: the row, post or stat.", dict)
    when: Expression | None = doc("An expression, which may read `item`. The button shows only if it is true.", None)


class View(Conditional):
    """One view of the result."""

    layout: Literal["table", "post-list", "stat-card", "html"] = doc("How the data is shown.")
    title: str | None = doc("A heading. May contain expressions.", None)
    rows: Any = doc("table: an array of objects.", None)
    columns: list[Column] | None = doc("table: the columns. Default: the rows' keys.", None, min_length=1)
    posts: Any = doc("post-list: objects with title, excerpt, author, date, image, tags and url.", None)
    stats: Any = doc("stat-card: objects with label, value and change.", None)
    file: str | None = doc("html: your own page, relative to the flow. It is never templated.", None)
    data: Any = doc("html: the value that the page receives.", None)
    hosts: list[Host] = doc("post-list, html: where images, scripts and styles may be loaded from.", list)
    actions: list[Action] = doc("Buttons that call tools.", list)

    @model_validator(mode="after")
    def _validate_layout_keys(self) -> Self:
        layout_keys = LAYOUT_KEYS[self.layout]
        for key in (*keys for keys in LAYOUT_KEYS.values()):
            if key not in layout_keys and key in self.model_fields_set:
                raise ValueError(f"a {self.layout} view takes no `{key}`; it takes {', '.join(layout_keys)}")
        if getattr(self, layout_keys[0]) is None:
            raise ValueError(f"a {self.layout} view needs `{layout_keys[0]}`")
        return self

    @property
    def items_key(self) -> str | None:
        """The key that holds the rows, posts or stats."""
        return None if self.layout == "html" else LAYOUT_KEYS[self.layout][0]

"""A FastAPI service on loopback, called through the flows imported from its OpenAPI description."""

import json
import socket
import threading
from typing import Annotated, Literal

import pytest
import uvicorn
from fastapi import Depends, FastAPI, Header, HTTPException, Query
from fastapi.security import APIKeyHeader
from pydantic import BaseModel, Field
from support.import_command import call_for_texts, import_expecting_error, import_successfully


class Part(BaseModel):
    name: str
    parts: list[Part] = []


class Item(BaseModel):
    title: str = Field(description="What it is called", min_length=1)
    price: float = Field(9.5, gt=0)
    note: str | None = "none"
    kind: Literal["lamp", "desk"] = "lamp"
    part: Part | None = None


def build_shop_app():
    def require_api_key(key: Annotated[str, Depends(APIKeyHeader(name="X-Key"))]):
        if key != "shop-key-1":
            raise HTTPException(403)

    app = FastAPI(title="The Shop API", dependencies=[Depends(require_api_key)])

    @app.get("/items/{item_id}", tags=["items"])
    def get_item(item_id: int, x_tenant: Annotated[str, Header(description="Whose shop")]) -> Item:
        """Fetch one item."""
        return Item(title=f"{x_tenant} {item_id}")

    @app.get("/search/{words}", tags=["search"])
    def search(words: str, tag: Annotated[list[str] | None, Query()] = None, cheap: bool = False, limit: int = 5):
        return [words, tag, cheap, limit]

    @app.patch("/items/{title}", tags=["items"])
    def change_item(title: str, item: Item):
        return {"was": title, "sent": item.model_dump(exclude_unset=True)}

    @app.delete("/items/{item_id}", status_code=204, tags=["items"])
    def delete_item(item_id: int):
        if item_id != 1:
            raise HTTPException(404, "no such item")

    return app


@pytest.fixture(scope="module")
def service():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        app = build_shop_app()
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, loop="asyncio"))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        yield {"shop.json": app.openapi()}, f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join()


def test_imported_project_calls_the_service_that_it_describes(project, service, monkeypatch):
    files, url = service
    assert "SHOP_API_KEY" in import_successfully(project, "openapi", files, "--url", url)
    assert project.run_cli("lint", "--strict").exit_code == 0
    monkeypatch.setenv("SHOP_API_KEY", "shop-key-1")

    def call(tool, **arguments):
        return json.loads(call_for_texts(project, tool, **arguments)[0])

    assert call("get_item", item_id=7, x_tenant="acme")["title"] == "acme 7"
    assert call("search", words="é & ?#") == ["é & ?#", None, False, 5]
    assert call("search", words="a", tag=["x", "y,z"], cheap=True, limit=2) == ["a", ["x", "y,z"], True, 2]
    part = {"name": "leg", "parts": [{"name": "foot", "parts": [{"name": "felt"}]}]}
    sent = {"title": "New", "note": None, "part": part}
    assert call("change_item", title="Old", body_title="New", note=None, part=part) == {"was": "Old", "sent": sent}
    assert call_for_texts(project, "delete_item", item_id=1) == ["HTTP 204"]
    failure = project.call("delete_item", {"item_id": 2})
    assert failure["isError"] and "no such item" not in json.dumps(failure)

    tool = project.read_locked_tools()["get_item"]
    assert "Fetch one item." in tool["description"] and tool["annotations"]["readOnlyHint"]
    assert tool["inputSchema"]["properties"]["x_tenant"]["description"] == "Whose shop"


def test_error_bodies_are_optionally_shared_and_url_may_be_deferred(project, service, monkeypatch):
    files, url = service
    assert "$SHOP_URL" in import_successfully(project, "openapi", files, "--share-errors")
    monkeypatch.setenv("SHOP_API_KEY", "shop-key-1")
    monkeypatch.setenv("SHOP_URL", url)
    assert "no such item" in json.dumps(project.call("delete_item", {"item_id": 2}))


def test_lint_validates_later_edits_against_response_schema(project, service):
    import_successfully(project, "openapi", service[0])
    path = project.root / "flows/shop/get_item.yaml"
    path.write_text(path.read_text().replace("steps.request.body", "steps.request.body.titel"))
    assert "did you mean `title`" in project.run_cli("lint").stdout


def test_operations_are_selected_by_tag_or_id_incrementally(project, service):
    files, _ = service
    import_successfully(project, "openapi", files, "--tag", "search", "--operation", "get_item_items__item_id__get")
    assert set(project.read_locked_tools()) == {"search", "get_item"}
    settings = project.read_tree()["flowops.yaml"]
    import_successfully(project, "openapi", files, "--operation", "delete_item_items__item_id__delete")
    assert (len(project.read_locked_tools()), project.read_tree()["flowops.yaml"]) == (3, settings)
    assert "Did you mean `items`?" in import_expecting_error(project, "openapi", files, "--tag", "item")

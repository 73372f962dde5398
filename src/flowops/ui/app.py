"""HTTP routes of the canvas. Each delegates to the same linter, compiler or engine as the CLI."""

import asyncio
import json
from importlib.resources import files

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from flowops.errors import FlowopsError
from flowops.model.base import Model, doc
from flowops.ui.access import AccessMiddleware, AccessPolicy
from flowops.ui.errors import ApiError
from flowops.ui.project import CanvasProject
from flowops.ui.runs import AnswerRequest, RunManager, RunRequest
from flowops.ui.saving import SaveRequest, save_edit, update_lock
from flowops.ui.tool_names import ToolNameRequest, preview_tool_name
from flowops.ui.view_models import build_flow_model, build_project_model

_MEDIA_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}
# A view has its own CSP for resources. The sandbox isolates it from this origin even if it is opened in a tab.
_VIEW_POLICY = "sandbox allow-scripts; frame-ancestors 'self'"


class TicketRequest(Model):
    """The body of a request that exchanges a ticket for the token."""

    ticket: str = doc("The single-use ticket in the URL that opened the browser.")


class _CanvasRoutes:
    def __init__(self, project: CanvasProject, runs: RunManager, access: AccessPolicy) -> None:
        self._project = project
        self._runs = runs
        self._access = access
        self._assets = {file.name: file for file in files("flowops.ui").joinpath("static").iterdir()}

    async def get_asset(self, request: Request) -> Response:
        name = request.path_params.get("name", "index.html")
        if name not in self._assets:
            raise ApiError("missing", "There is no such page.")
        return Response(self._assets[name].read_bytes(), media_type=_MEDIA_TYPES.get(name.rpartition(".")[2]))

    async def get_view(self, request: Request) -> Response:
        if (page := self._runs.views.get(request.path_params["id"])) is None:
            raise ApiError("missing", "This view has expired. Run the tool again.")
        return HTMLResponse(page, headers={"Content-Security-Policy": _VIEW_POLICY})

    async def exchange_ticket(self, request: Request) -> Response:
        ticket = TicketRequest.model_validate_json(await request.body()).ticket
        return JSONResponse({"token": self._access.exchange_ticket(ticket)})

    async def get_project(self, request: Request) -> Response:
        return JSONResponse(build_project_model(self._project.state))

    async def get_flow(self, request: Request) -> Response:
        flow_id = request.query_params.get("id", "")
        return JSONResponse(await asyncio.to_thread(build_flow_model, self._project.state, flow_id))

    async def poll_changes(self, request: Request) -> Response:
        state = await self._project.wait_for_change(request.query_params.get("after", ""))
        is_stale = await asyncio.to_thread(lambda: state.lock_is_stale)
        return JSONResponse({"revision": state.revision, "lock_is_stale": is_stale})

    async def get_tool_name(self, request: Request) -> Response:
        name_request = ToolNameRequest.model_validate_json(await request.body())
        return JSONResponse(preview_tool_name(self._project.state, name_request))

    async def save_edit(self, request: Request) -> Response:
        save_request = SaveRequest.model_validate_json(await request.body())
        message = await self._project.run_exclusive(lambda state: save_edit(self._project, state, save_request))
        await self._project.refresh()
        return JSONResponse({"message": message, "revision": self._project.state.revision})

    async def write_lock(self, request: Request) -> Response:
        await self._project.run_exclusive(update_lock)
        await self._project.refresh()
        return JSONResponse({})

    async def start_run(self, request: Request) -> Response:
        events = await self._runs.start(RunRequest.model_validate_json(await request.body()))
        return StreamingResponse((json.dumps(event) + "\n" async for event in events), media_type="application/jsonl")

    async def submit_answer(self, request: Request) -> Response:
        self._runs.submit_answer(AnswerRequest.model_validate_json(await request.body()))
        return JSONResponse({})


async def _handle_error(request: Request, error: Exception) -> Response:
    if isinstance(error, ApiError):
        return JSONResponse({"message": str(error), **error.details}, error.status)
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return JSONResponse({"message": f"{'.'.join(map(str, first['loc'])) or 'The request'}: {first['msg']}"}, 400)
    return JSONResponse({"message": str(error)}, 422)


def build_app(project: CanvasProject, runs: RunManager, access: AccessPolicy) -> Starlette:
    routes = _CanvasRoutes(project, runs, access)
    return Starlette(
        routes=[
            Route("/api/project", routes.get_project),
            Route("/api/flow", routes.get_flow),
            Route("/api/changes", routes.poll_changes),
            Route("/api/tool-name", routes.get_tool_name, methods=["POST"]),
            Route("/api/edit", routes.save_edit, methods=["POST"]),
            Route("/api/lock", routes.write_lock, methods=["POST"]),
            Route("/api/run", routes.start_run, methods=["POST"]),
            Route("/api/answer", routes.submit_answer, methods=["POST"]),
            Route("/ticket", routes.exchange_ticket, methods=["POST"]),
            Route("/views/{id}", routes.get_view),
            Route("/", routes.get_asset),
            Route("/{name}", routes.get_asset),
        ],
        middleware=[Middleware(AccessMiddleware, access)],
        exception_handlers={FlowopsError: _handle_error, ValidationError: _handle_error},
        max_body_size=project.state.analysis.settings.limits.request_bytes,
    )

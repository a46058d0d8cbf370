"""A live drive as an MCP server."""

import asyncio
import os
import signal
from collections.abc import Iterable, Iterator
from secrets import token_hex
from typing import Any

from mcp import MCPError, types
from mcp.server import Server
from mcp.server.context import ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from sim import __version__
from sim.agent.toolbox import CONTROLS, MORE, Toolbox
from sim.dataset.prompt import declarations
from sim.drive import Drive
from sim.errors import InputError
from sim.sweeps.chunks import load_kernel
from sim.tools import Payload, load_registry, to_json

INSTRUCTIONS = (
    "You run the driver assistance of a simulated car, in a drive of {duration_ms} ms. Time stands still until you "
    "call advance. Begin with get_all_readings. Then call the actions that the readings require, stand down those "
    "that are no longer needed, and advance; repeat until it says `ended`, and call finish. Readings come from "
    "sensors, and can be late or wrong. Every result carries the simulated time, t_ms."
)

DESTRUCTIVE = ("execute_emergency_stop_pull_over", "trigger_emergency_call", "deploy_active_pedestrian_protection")

_FIELD = "confirm"
_FORM = {
    "type": "object",
    "properties": {_FIELD: {"type": "boolean", "title": "Make this call", "default": False}},
    "required": [_FIELD],
}
_TIME = {"t_ms": {"type": "integer", "description": "The simulated time, in milliseconds from the start."}}
_IN_EFFECT = {"in_effect": {"type": "boolean", "description": "Whether the action now acts on the car."}}


def make_server(
    drive: Drive, *, groups: Iterable[str] | None = None, actions: Iterable[str] | None = None, confirm: bool = False
) -> Server[Any]:
    """The MCP server for a drive. With `confirm`, a destructive Action is made only if the client's user agrees."""
    toolbox, confirmation, starting = Toolbox(drive, groups, actions), Confirmation(), asyncio.Lock()
    listing = types.ListToolsResult(tools=list(_listing(toolbox)))

    async def list_tools(_context: object, _page: object) -> types.ListToolsResult:
        return listing

    async def call_tool(
        context: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        async with starting:  # Calls that come meanwhile keep their order.
            if not drive.started:
                await asyncio.to_thread(load_kernel)  # This can take seconds, in which pings are still answered.
        arguments = call.arguments or {}
        try:
            if confirm and call.name in DESTRUCTIVE and toolbox.would_make(call.name, arguments):
                objection = await confirmation.objection(context, call, drive.now_ms)
                if isinstance(objection, types.InputRequiredResult):
                    return objection
                if objection:
                    drive.refuse(call.name, arguments, objection)
                    return _failure(drive, objection, "It was not made. Do not try again; use other actions.")
            result = toolbox.call(call.name, arguments)
        except InputError as error:
            return _failure(drive, str(error), *getattr(error, "__notes__", ()))
        return types.CallToolResult(content=[types.TextContent(text=to_json(result))], structured_content=result)

    instructions = INSTRUCTIONS.format(duration_ms=drive.duration_ms)
    return Server(
        "das-sim", version=__version__, instructions=instructions, on_list_tools=list_tools, on_call_tool=call_tool
    )


def serve(drive: Drive, **options: Any) -> None:
    """Serve over standard input and output until the client leaves. The options are those of `make_server`."""
    with drive:
        asyncio.run(_serve(make_server(drive, **options), drive))


async def _serve(server: Server[Any], drive: Drive) -> None:
    loop = asyncio.get_running_loop()

    def leave(number: int) -> None:
        drive.close()
        os._exit(128 + number)  # An orderly exit would wait for the thread that reads standard input.

    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):  # By way of the loop, so that it falls between two calls.
            signal.signal(getattr(signal, name), lambda number, _: loop.call_soon_threadsafe(leave, number))
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


def _failure(drive: Drive, *lines: str) -> types.CallToolResult:
    text = "\n".join((*lines, f"The time is {drive.now_ms} ms."))
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)


def _listing(toolbox: Toolbox) -> Iterator[types.Tool]:
    for name, control in CONTROLS.items():
        schema = control.arguments.model_json_schema()
        described = _described(control.result, read_only=control.read_only, destructive=control.destructive)
        yield types.Tool(name=name, description=control.description, input_schema=schema, **described)
    bundled, declared = load_registry().tools, declarations(toolbox.drive.registry)
    for name, tool in (toolbox.context | toolbox.actions).items():
        if name in toolbox.context:  # A sensor that has not reported yet has no fields.
            described = _described({"state": tool.json_schema | {"required": []}, **MORE}, read_only=True)
        else:  # Nothing tells us that an Action of the user's own can be taken back.
            described = _described(_IN_EFFECT, destructive=name in DESTRUCTIVE or name not in bundled)
        schema, title = declared[name]["function"]["parameters"], tool.trigger.label
        yield types.Tool(name=name, title=title, description=tool.description, input_schema=schema, **described)


def _described(result: Payload, *, read_only: bool = False, destructive: bool = False) -> Payload:
    """A tool's output schema and annotations, as keywords of `types.Tool`."""
    fields = _TIME | result
    schema = {"type": "object", "properties": fields, "required": [it for it in fields if it not in (*MORE, "timers")]}
    hints = types.ToolAnnotations(read_only_hint=read_only, destructive_hint=destructive, open_world_hint=False)
    return {"output_schema": schema, "annotations": hints}


class Confirmation:
    """Asks the client's user before an Action that cannot be taken back."""

    def __init__(self) -> None:
        self._asked: dict[str, str] = {}
        """Open questions by their tokens. An answer counts once, and only for the call that it was asked about."""

    async def objection(
        self, context: ServerRequestContext[Any], call: types.CallToolRequestParams, t_ms: int
    ) -> str | types.InputRequiredResult | None:
        """None if the user agrees, and else why the call is not made.

        Since protocol 2026-07-28 the question is returned as the call's result, and the client calls again.
        """
        offered = (capabilities := context.session.client_capabilities) and capabilities.elicitation
        if not offered or (offered.form is None and offered.url is not None):
            return "this Action needs the user's confirmation, and the client cannot ask for it (no elicitation)"
        question = f"At {t_ms / 1000:.1f} s of the simulated drive, call {call.name} with {to_json(call.arguments)}?"
        answer: object
        if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            try:
                answer = await context.session.elicit_form(question, _FORM, context.request_id)
            except MCPError:
                return "this Action needs the user's confirmation, and the client failed to ask for it"
        elif self._asked.pop(call.request_state or "", None) == question:
            answer = (call.input_responses or {}).get(_FIELD)
        else:
            self._asked[token := token_hex(16)] = question
            ask = types.ElicitRequest(params=types.ElicitRequestFormParams(message=question, requested_schema=_FORM))
            return types.InputRequiredResult(input_requests={_FIELD: ask}, request_state=token)
        match answer:
            case types.ElicitResult(action="accept", content={"confirm": True}):
                return None
        return "the user did not confirm this Action"

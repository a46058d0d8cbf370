"""Asking the client's user before an Action that cannot be taken back."""

from secrets import token_hex
from typing import Any

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from sim.tools import to_json

DESTRUCTIVE = ("execute_emergency_stop_pull_over", "trigger_emergency_call", "deploy_active_pedestrian_protection")

_FIELD = "confirm"
_FORM = {
    "type": "object",
    "properties": {_FIELD: {"type": "boolean", "title": "Make this call", "default": False}},
    "required": [_FIELD],
}


class Confirmation:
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

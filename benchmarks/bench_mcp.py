"""An MCP tool call, from the SDK's client to `sim mcp` and back over standard input and output."""

import asyncio
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from mcp import Client, StdioServerParameters

from benchmarks.harness import SIM, one_core, report

TRIES = 300
CALLS = {
    "get_vehicle_speed": {},
    "get_all_readings": {},
    "trigger_hud_warning": {"message": "Brake", "level": "danger"},
    "advance": {"by_ms": 500},
}


async def measure(folder: str) -> None:
    server = StdioServerParameters(command=SIM[0], args=[*SIM[1:], "mcp", "long_drive", "--directory", folder])
    began = perf_counter()
    async with Client(server) as client:
        await client.list_tools()
        report("MCP: from launch to the list of tools", perf_counter() - began, "s")

        async def call_ms(name: str) -> float:
            began = perf_counter()
            result = await client.call_tool(name, CALLS[name])
            assert not result.is_error, result.content
            return (perf_counter() - began) * 1000

        report("MCP: the first call, which loads the kernel", await call_ms("get_vehicle_speed") / 1000, "s")
        for name in CALLS:
            report(f"MCP: {name}, median round trip", median([await call_ms(name) for _ in range(TRIES)]), "ms")


if __name__ == "__main__":
    with one_core(), TemporaryDirectory() as scratch:
        asyncio.run(measure(scratch))

"""`sim.serve`: a live drive, from its first client to its recording."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from sim.analysis.drive_result import DriveResult
from sim.drive import Drive, Progress
from sim.engine.plan import ScenarioSource
from sim.playback.live import LiveDrive
from sim.playback.pacer import Rate
from sim.playback.targets import send, shows_a_scene
from sim.runtime.garbage import collecting_only_new_garbage
from sim.runtime.interrupts import on_interrupt

if TYPE_CHECKING:
    from sim.playback.server import Pages


def serve(
    scenario: ScenarioSource,
    to: str | Sequence[str] = "ws://127.0.0.1:8765",
    *,
    rate: Rate = 1,
    lock_step: bool = False,
    truth: bool = False,
    events: bool = False,
    actors: bool = False,
    wait: bool = True,
    allow_origins: Sequence[str] = (),
    say: Callable[[str], None] = print,
    progress: Progress | None = None,
    pages: "Callable[[Drive, str], Pages] | None" = None,
    **options: Any,
) -> DriveResult:
    """Drive a scenario for the clients at `to`, until it ends, one of them finishes it, or Ctrl-C.

    The options are those of `sim.Drive`, but there is no policy unless one is given. `say` is told the address.
    `pages` is given the drive and the address of a ws:// target, and makes what answers a browser there.
    """
    drive = Drive(scenario, policy=options.pop("policy", None), record=True, **options)
    live = LiveDrive(
        drive, rate=rate, lock_step=lock_step, truth=truth, events=events, actors=actors or shows_a_scene(to)
    )
    if progress:
        live.mirrors.append(lambda _: progress(drive.now_ms, drive.duration_ms))

    def interrupted() -> None:
        if not live.count:
            raise KeyboardInterrupt
        live.finish_soon()

    try:
        live.prepare()
        # A full collection would hold up a call for tens of milliseconds.
        with collecting_only_new_garbage(), on_interrupt(interrupted):
            send(
                live,
                to,
                wait=wait,
                allow_origins=allow_origins,
                say=say,
                pages=partial(pages, drive) if pages else None,
            )
    finally:
        if live.count:
            drive.close()
        else:
            drive.discard()  # or a port in use would cost the recording that --overwrite was to replace
    if live.failure:
        raise live.failure
    if live.calls_without_look:
        say(f"Calls with no observed_ms, whose decision latency therefore counts as 0: {live.calls_without_look:,}")
    return drive.finish()

"""Packages that only some commands need."""

from importlib.util import find_spec

from sim.errors import InputError


def require_extra(extra: str, module: str, purpose: str) -> None:
    """Say how to install `extra`, unless `module` is there."""
    if find_spec(module) is None:
        raise InputError(f'{purpose} needs the extra `{extra}`. In a clone of das-sim, run: pip install ".[{extra}]"')

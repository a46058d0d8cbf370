"""The `sim` command. Each subcommand is a thin call into the Python API, which it imports only when it runs."""

from importlib import import_module

from sim.cli.app import main

# Each module adds its commands to the application, and the help lists them in this order.
for _module in ("simulation", "catalogue", "analysis", "evaluation", "studies", "logs", "frontends", "dataset"):
    import_module(f"sim.cli.{_module}")

__all__ = ["main"]

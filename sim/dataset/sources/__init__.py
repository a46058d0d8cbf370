"""Where rows come from: episodes that are simulated on demand, and those of recordings."""

from sim.dataset.sources.drive import Drive, Moment, Source
from sim.dataset.sources.gathering import LIBRARY, Sources, gather

__all__ = ["LIBRARY", "Drive", "Moment", "Source", "Sources", "gather"]

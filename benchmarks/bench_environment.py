"""The Gymnasium environment beside highway-env: simulated seconds in a second of CPU time, resets included."""

from time import process_time

import gymnasium

from benchmarks.harness import one_core, report

OURS = "sim.agent.environment:das-sim/Drive-v0"
IDLE = 1
"""highway-env's action that keeps the lane and the speed. Its steps last a second."""


def speed(env: gymnasium.Env, step_s: float, action: int, seconds: float = 1.0) -> float:
    env.reset(seed=0)
    began, steps = process_time(), 0
    while process_time() - began < seconds:
        steps += 1
        if any(env.step(action)[2:4]):
            env.reset()
    return steps * step_s / (process_time() - began)


def main() -> None:
    contenders = {
        "highway-v0, 50 vehicles": (gymnasium.make("highway_env:highway-v0"), 1, IDLE),
        "highway-fast-v0, 20 vehicles": (gymnasium.make("highway_env:highway-fast-v0"), 1, IDLE),
        "ours on the library, steps of 1 s as theirs": (gymnasium.make(OURS, step="1s"), 1, 0),
        "ours on the library, steps of 200 ms": (gymnasium.make(OURS), 0.2, 0),
    }
    with one_core():
        rounds = [{name: speed(*it) for name, it in contenders.items()} for _ in range(3)]
    best = {name: max(it[name] for it in rounds) for name in contenders}
    theirs = list(best)[:2]
    for name, value in best.items():
        report(name, value, "simulated s/s")
        for other in () if name in theirs else theirs:
            report(f"  against {other}", value / best[other], "times")


if __name__ == "__main__":
    main()

"""Runs every benchmark, or those that are named: python -m benchmarks [NAME...]."""

import subprocess
import sys
from pathlib import Path

names = sys.argv[1:] or sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
for name in names:
    print(f"\n{name}", flush=True)
    # A process each, so that none inherits another's threads or caches.
    subprocess.run([sys.executable, "-m", f"benchmarks.bench_{name}"], check=True)

"""Run every chapter with other seeds; all its checks must still pass."""

import itertools
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.run_checks import WORKERS, run


def main(seeds: list[int], paths: list[Path]) -> int:
    jobs, failures = list(itertools.product(paths, seeds)), 0
    with ThreadPoolExecutor(WORKERS) as pool:
        outcomes = pool.map(lambda job: run(*job), jobs)
        for (path, seed), (verdict, message) in zip(jobs, outcomes, strict=True):
            print(f"{path.stem}, seed {seed}: {verdict} ({message})", flush=True)
            failures += verdict != "passed"
    print(f"{len(jobs) - failures} passed, {failures} failed")
    return int(failures > 0)


if __name__ == "__main__":
    seeds = [int(seed) for seed in sys.argv[1].split()]
    sys.exit(main(seeds, [Path(name).resolve() for name in sys.argv[2:]]))

"""Execute chapters side by side, and keep their whole outputs for the site."""

import os
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbformat import NotebookNode
from traitlets.config import Config

from tools.notebooks import files

EXECUTED = files.ROOT / "_build" / "executed"
WORKERS = min(os.cpu_count() or 1, 8)  # a chapter may need a gigabyte
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def last_run(path: Path) -> Path:
    return EXECUTED / f"{path.stem}.ipynb"


def keep(path: Path, cells: list[NotebookNode], seconds: float) -> NotebookNode:
    """Store the cells of a run with their whole outputs, and return them."""
    metadata = {"seconds": seconds}
    run = nbformat.v4.new_notebook(cells=nbformat.from_dict(cells), metadata=metadata)
    EXECUTED.mkdir(parents=True, exist_ok=True)
    last_run(path).write_text(files.as_text(run), "utf-8")
    return run


def heaviest_first(paths: list[Path]) -> list[Path]:
    """Sort by the time of the last run, so that no long chapter starts last.

    Those that never ran go first, and the length of their file is the guess.
    """

    def weight(path: Path) -> tuple[bool, float]:
        if last_run(path).exists():
            return False, files.stored(last_run(path)).metadata.seconds
        return True, path.stat().st_size

    return sorted(paths, key=weight, reverse=True)


def side_by_side(paths: list[Path]) -> Iterator[tuple[Path, NotebookNode]]:
    """Yield each executed notebook as it finishes; exit at the end if any failed."""
    failed = []
    pool = ThreadPoolExecutor(WORKERS)
    try:
        jobs = {pool.submit(_execute, path): path for path in heaviest_first(paths)}
        for count, job in enumerate(as_completed(jobs), start=1):
            path = jobs[job]
            progress = f"[{count}/{len(jobs)}] {path.name}"
            try:
                notebook = job.result()
            except CellExecutionError as error:
                print(f"{progress}: FAILED\n{_COLOUR.sub('', str(error))}", flush=True)
                failed.append(path.name)
                continue
            print(f"{progress}: {notebook.metadata.seconds:.0f} s", flush=True)
            yield path, notebook
    finally:
        pool.shutdown(cancel_futures=True)
    if failed:
        sys.exit(f"Failed: {', '.join(sorted(failed))}")


def _execute(path: Path) -> NotebookNode:
    notebook, start = files.read(path), time.perf_counter()
    notebook.cells = files.code_cells(notebook)
    # Over TCP each kernel warns, and two that start together can pick the same port.
    with tempfile.TemporaryDirectory() as sockets:
        NotebookClient(
            notebook,
            config=Config(KernelManager={"transport": "ipc", "ip": f"{sockets}/k"}),
            kernel_name="python3",
            timeout=600,
            record_timing=False,
            store_widget_state=False,
            coalesce_streams=True,
            resources={"metadata": {"path": str(path.parent)}},
        ).execute(env={**os.environ, **ONE_THREAD})
    return keep(path, notebook.cells, time.perf_counter() - start)

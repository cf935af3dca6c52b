"""A JupyterLab server of the test's own, with no one's settings."""

import contextlib
import json
import os
import secrets
import subprocess
import tempfile
import time
from pathlib import Path

from tests.book.built import PATIENCE

_FOLDERS = (
    "IPYTHONDIR",
    "JUPYTER_CONFIG_DIR",
    "JUPYTER_DATA_DIR",
    "JUPYTER_RUNTIME_DIR",
)
_OPTIONS = (
    *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"),
    "--expose-app-in-browser",
    "--LabApp.news_url=None",
    "--LabApp.extension_manager=readonly",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
)


@contextlib.contextmanager
def jupyterlab(command, folder, environment=os.environ):
    """Run `command` in `folder`; yield the server's details and its log's path."""
    with tempfile.TemporaryDirectory() as home:
        own = {name: f"{home}/{name}" for name in _FOLDERS}
        own["JUPYTER_TOKEN"] = secrets.token_hex()
        runtime, log = Path(own["JUPYTER_RUNTIME_DIR"]), Path(home, "log")
        with log.open("w") as errors:
            server = subprocess.Popen(
                [*command, *_OPTIONS],
                cwd=folder,
                env={**environment, **own},
                stderr=errors,
            )
        try:
            deadline = time.monotonic() + PATIENCE
            while "Control-C" not in log.read_text() or not any(
                runtime.glob("*-open.html")
            ):
                assert server.poll() is None, log.read_text()
                assert time.monotonic() < deadline, "JupyterLab did not start"
                time.sleep(0.2)
            details = json.loads(next(runtime.glob("jpserver-*.json")).read_text())
            yield {**details, "log": log}
        finally:
            server.terminate()
            # Its kernels stop at once, but an idle worker thread may keep it alive.
            with contextlib.suppress(subprocess.TimeoutExpired):
                server.wait(10)
            server.kill()
            server.wait()

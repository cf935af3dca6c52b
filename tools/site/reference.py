"""Sphinx extension: true signatures in the reference, and sources for all methods."""

import inspect
from typing import Any

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

from tools.notebooks import api

_HOMES: dict[str, str] = {}  # the module of each inherited method


def _signature(
    app: Sphinx, kind: str, name: str, thing: Any, options: Any, found: str, _: Any
) -> tuple[str, None] | None:
    if name in api.public() and found not in ("()", "", None):
        return api.signature(thing), None
    return None


def _name_inherited_methods(app: Sphinx, doctree: nodes.document) -> None:
    """viewcode looks for a method only in the class under which it is listed."""
    for entry in doctree.findall(addnodes.desc_signature):
        owner, _, name = f"{entry.get('module')}.{entry.get('fullname')}".rpartition(
            "."
        )
        method = inspect.unwrap(getattr(api.public().get(owner), name, None))
        if inspect.isroutine(method) and method.__qualname__ != entry["fullname"]:
            entry["module"], entry["fullname"] = "attnlib", method.__qualname__
            if method.__qualname__ not in _HOMES:  # for the link back from the source
                entry["ids"].append(f"attnlib.{method.__qualname__}")
            _HOMES[method.__qualname__] = method.__module__


def setup(app: Sphinx) -> None:
    app.setup_extension("sphinx.ext.autodoc")
    app.setup_extension("sphinx.ext.viewcode")
    app.connect("autodoc-process-signature", _signature)
    app.connect("doctree-read", _name_inherited_methods, priority=400)
    app.connect("viewcode-follow-imported", lambda app, module, name: _HOMES.get(name))

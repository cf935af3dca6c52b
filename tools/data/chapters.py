"""Borrow a chapter's functions, so that what is measured is the code on the page."""

import ast
from functools import cache
from types import SimpleNamespace

from tools.notebooks import files


@cache
def functions(chapter: int) -> SimpleNamespace:
    (path,) = files.BOOK.glob(f"{chapter}-*.md")
    module, names = ast.parse("\n".join(files.code(path))), {}
    definitions = ast.Import | ast.ImportFrom | ast.FunctionDef
    module.body = [line for line in module.body if isinstance(line, definitions)]
    exec(compile(module, path.name, "exec"), names)
    return SimpleNamespace(**names)

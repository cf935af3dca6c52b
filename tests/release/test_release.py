"""Programs written for a release keep working. Its page addresses are in tests/book."""

import dataclasses
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import attnlib
from tests.release import program, record

ROOT = Path(__file__).parents[2]
# Defaults that gave wrong answers, and what they are now. See the changelog.
CORRECTED = {
    "attnlib.token_budget": {"method": "'weighted'"},
    "attnlib.limit_keys": {"method": "None", "keep": "None"},
    "attnlib.predict_cosines": {"mlp_width": "None"},
}


def entries(section):
    """Run a test on the name and the value of each entry of each record."""
    return pytest.mark.parametrize(
        ("name", "old"),
        [
            pytest.param(name, old, id=f"{version} {name}")
            for version, found in record.recorded(section).items()
            for name, old in found.items()
        ],
    )


def broken_calls(old, new):
    """Return the parameters for which a call that fitted `old` could fail or differ."""
    # No caller sees the name of *args or **kwargs, or passes a private field.
    old, new = (
        [
            ["*", kind, None] if "VAR" in kind else [name, kind, default]
            for name, kind, default in signature
            if not name.startswith("_")
        ]
        for signature in (old, new)
    )
    positional = [p for p in old if p[1] != "KEYWORD_ONLY" and p[1] != "VAR_KEYWORD"]
    moved = [p for i, p in enumerate(positional) if new[i : i + 1] != [p]]
    changed = [p for p in old if p not in new]
    required = [p for p in new if p not in old and p[2] is None and "VAR" not in p[1]]
    return sorted({p[0] for p in moved + changed + required})


@pytest.mark.parametrize(
    ("new", "broken"),
    [
        (lambda a, b=1, d=0, *, c=2, e=0: 0, []),
        (lambda a, d=0, b=1, *, c=2: 0, ["b"]),
        (lambda a, b=1, *, c=3: 0, ["c"]),
        (lambda x, b=1, *, c=2: 0, ["a", "x"]),
        (lambda a, b=1, *, c=2, e: 0, ["e"]),
        (lambda a, b=1, *more, c=2, **others: 0, []),
    ],
)
def test_broken_calls_are_recognised(new, broken):
    old = program.parameters(lambda a, b=1, *, c=2: 0)
    assert broken_calls(old, program.parameters(new)) == broken


@pytest.mark.parametrize("version", record.recorded("interface"))
def test_names_and_signatures(version):
    released, now = record.recorded("interface")[version], program.interface()
    assert not released.keys() - now.keys()
    for name, old in released.items():
        assert (old is None) == (now[name] is None), name
        new, allowed = now[name] or [], CORRECTED.get(name, {}).items()
        corrected = {p: default for p, _, default in new if (p, default) in allowed}
        old = [[p, kind, corrected.get(p, default)] for p, kind, default in old or []]
        assert not broken_calls(old, new), name


@entries("controls")
def test_widgets_take_every_setting_that_they_took(name, old):
    now = program.controls(program.widget(name))
    for control, values in old.items():
        if isinstance(values[0], str):
            assert set(values) <= set(now[control]), control
        else:
            assert min(now[control]) <= min(values), control
            assert max(values) <= max(now[control]), control


@entries("results")
def test_results(name, old):
    if np.asarray(old).dtype.kind == "U":
        assert program.results()[name] == old
    elif name == "cosines":  # other heads are drawn, so allow for their stated scatter
        assert_allclose(program.results()[name], old, atol=0.006)
    else:
        assert_allclose(program.results()[name], old, rtol=1e-9)


@entries("make")
def test_make_targets(name, old):
    # `make refresh` does the work of these two, as the changelog says.
    assert set(old) - {"dress", "undress"} <= set(record.targets(ROOT))


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parent.glob("*.npz")), ids=lambda p: p.stem
)
def test_a_released_head_file_opens_whole(path):
    heads = zip(attnlib.load_heads(path), program.heads_to_store(), strict=True)
    for head, written in heads:
        for field in dataclasses.fields(head):
            ours, theirs = getattr(head, field.name), getattr(written, field.name)
            assert_array_equal(ours, theirs, strict=True)


def test_the_version_is_the_same_everywhere():
    citation = (ROOT / "CITATION.cff").read_text("utf-8")
    changes = (ROOT / "CHANGELOG.md").read_text("utf-8")
    assert f"\nversion: {attnlib.__version__}\n" in citation
    assert re.findall(r"^## (\S+)", changes, re.M)[0] == attnlib.__version__

"""The cells that the book offers for copying, each alone in a fresh interpreter."""

import re
import subprocess
import sys

import numpy as np
import pytest

from attnlib import predict_cosines
from tools.checks.mutants import chapter
from tools.notebooks import files

LLAMA = 'gated=True, activation="silu", centred=False, mlp_width=1536'


def offered(number):
    (cell,) = (c for c in files.code(chapter(number)) if c.startswith("# Copy this"))
    assert "check" not in cell
    return cell


def printed(code, folder):
    command = [sys.executable, "-W", "error", "-c", code]
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("width", "depth", "design"),
    [
        (768, 12, "sigma_out=sigma / (2 * depth) ** 0.5"),
        (576, 30, LLAMA),
        (4096, 32, ""),
        (256, 4, 'activation="relu"'),
    ],
    ids=["GPT-2", "Llama", "wide", "relu"],
)
def test_the_recipe_finds_a_scale_that_meets_its_target(width, depth, design, tmp_path):
    code = offered(16)
    for old, new in {
        "256, 24, 0.3": f"{width}, {depth}, 0.3",
        "0.1, (64, width)": "0.02, (32, width)",
        "dict(causal=True)": f"dict(causal=True, {design})",
    }.items():
        assert code.count(old) == 1
        code = code.replace(old, new)
    sigma = float(re.search(r"crosses 0.3 at σ = (\S+)", printed(code, tmp_path))[1])
    embeddings = np.random.default_rng(1).normal(0, 0.02, (32, width))
    options = eval(f"dict(causal=True, {design})", {"sigma": sigma, "depth": depth})
    cosines = predict_cosines(embeddings, depth, sigma=sigma, rng=1, **options)
    assert cosines[-1] == pytest.approx(0.3, abs=0.04)  # σ is printed to two digits


def test_the_closing_cell_agrees_with_the_fresh_gpt2_of_chapter_16(tmp_path):
    cosine = re.search(r"last block: (\S+)", printed(offered(21), tmp_path))[1]
    assert float(cosine) == pytest.approx(0.55, abs=0.04)

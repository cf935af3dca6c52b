"""The blocks of torch that the book offers for copying, each in a fresh interpreter."""

import re
import subprocess
import sys

import pandas as pd
import pytest

from attnlib import load_heads
from tools.checks.mutants import chapter
from tools.data.sources import DATA


def blocks(number):
    text = chapter(number).read_text("utf-8")
    return re.findall(r"^```python\n(.*?)^```", text, re.S | re.M)


def printed(code, folder):
    command = [sys.executable, "-W", "error::UserWarning", "-c", code]
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_every_block_says_what_to_change_and_holds_no_check():
    offered = [block for number in range(16, 22) for block in blocks(number)]
    assert len(offered) == 4  # each has its test below
    assert all("# Change" in block and "check" not in block for block in offered)


def test_the_measurement_of_chapter_16_finds_the_stored_collapse(tmp_path):
    cosines = [float(line) for line in printed(blocks(16)[0], tmp_path).split()]
    stored = pd.read_csv(DATA / "blocks.csv").query("model == 'copied layers'")
    assert len(cosines) == 12
    # One network scatters by 0.007, and independent layers end at 0.4.
    last = stored.query("block == 12").cosine.mean()
    assert cosines[-1] == pytest.approx(last, abs=0.05)


def test_chapter_17_captures_a_model_by_its_name(tmp_path):
    assert "[72 rows x 5 columns]" in printed(blocks(17)[0], tmp_path)
    heads = load_heads(tmp_path / "heads.npz")
    assert all(head.causal and len(head.q) > 256 for head in heads)


def test_chapter_17_captures_attention_written_by_hand(tmp_path):
    places = "print([(head.layer, head.index, head.causal) for head in heads])"
    output = printed(blocks(17)[1] + places, tmp_path)
    assert output.splitlines()[-1] == "[(0, 0, True), (1, 0, True)]"


def test_chapter_18_leads_from_a_name_to_a_loss_with_all_defaults(tmp_path):
    (block,) = blocks(18)
    assert block.count(":256]") == 1
    changed = "assert limited != model(ids, labels=ids).loss.item()"
    output = printed(block.replace(":256]", ":96]") + changed, tmp_path)
    assert "[270 rows" in output
    losses = re.search(r"loss: (\S+) limited, (\S+) full", output).groups()
    limited, full = map(float, losses)
    assert limited == pytest.approx(full, abs=0.5)  # blind samples add more than 2

import dataclasses
import io
import os
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from attnlib import Head, load_heads, save_heads

# Written by attnlib 0.1.0 from HEADS. Never regenerate it: old files must load.
VERSION_1 = Path(__file__).with_name("version-1.npz")
X = np.arange(6.0).reshape(3, 2) / 4
HEADS = [
    Head(X, -X),
    Head(
        X.astype(np.float32),
        X[::-1].astype(np.float32),
        X[:, :1],
        scale=0.1,
        mask=[0.5, -np.inf, 0],
        causal=True,
        softcap=30,
        layer=0,
        index=11,
    ),
    Head(X.T, X.T, mask=np.eye(2, dtype=bool), layer=2),
]


def assert_same(heads, expected):
    for head, other in zip(heads, expected, strict=True):
        for field in dataclasses.fields(Head):
            ours, theirs = getattr(head, field.name), getattr(other, field.name)
            assert type(ours) is type(theirs)
            assert_array_equal(ours, theirs, strict=True)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "heads.npz"


def members(**changes):
    with np.load(VERSION_1) as file:
        merged = {**file, **changes}
    return {name: value for name, value in merged.items() if value is not None}


@pytest.mark.parametrize("heads", [HEADS, []])
def test_everything_survives_a_round_trip(tmp_path, heads):
    save_heads(str(tmp_path / "no-suffix"), iter(heads))
    assert_same(load_heads(tmp_path / "no-suffix"), heads)
    assert os.listdir(tmp_path) == ["no-suffix"]


def test_version_1_is_read_and_is_what_is_written(path):
    assert_same(load_heads(VERSION_1), HEADS)
    save_heads(path, HEADS)
    with np.load(path, allow_pickle=False) as file:
        assert list(file) == list(members())


def test_byte_order_and_memory_order_do_not_matter(path):
    np.savez(path, **members(**{"1/q": np.asfortranarray(X, ">f4")}))
    assert_same(load_heads(path), HEADS)


@pytest.mark.parametrize("error", [OSError(28, "No space left"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(path, monkeypatch, error):
    def fail(file, **arrays):
        file.write(b"PK")
        raise error

    save_heads(path, HEADS)
    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(type(error)):
        save_heads(path, HEADS[0])
    assert_same(load_heads(path), HEADS)
    assert os.listdir(path.parent) == [path.name]


def test_bad_paths_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"heads\.npz"):
        save_heads(tmp_path / "missing" / "heads.npz", HEADS)
    with pytest.raises(FileNotFoundError, match=r"heads\.npz"):
        load_heads(tmp_path / "heads.npz")
    with pytest.raises(TypeError, match="path must be a file name; got list"):
        save_heads(HEADS, "heads.npz")


def test_a_truncated_file_is_refused(path):
    data = VERSION_1.read_bytes()
    for size in range(0, len(data), 97):
        path.write_bytes(data[:size])
        with pytest.raises(ValueError, match=r"heads\.npz: it is truncated"):
            load_heads(path)


def test_a_flipped_byte_is_refused_or_harmless(path):
    save_heads(path, HEADS[2])
    data, refused = path.read_bytes(), 0
    for position in range(len(data)):
        damaged = bytearray(data)
        damaged[position] ^= 1 << position % 8
        path.write_bytes(damaged)
        try:
            heads = load_heads(path)
        except ValueError as error:
            assert "cannot load heads from" in str(error)
            refused += 1
        else:
            assert_same(heads, HEADS[2:])
    assert refused > len(data) / 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": None}, "not written by save_heads"),
        ({"format": "weights"}, "not written by save_heads"),
        ({"version": 2, "n_heads": None}, "format version 2.*upgrade attnlib"),
        ({"version": "1"}, "damaged: version='1'"),
        ({"n_heads": -1}, "n_heads=-1"),
        ({"n_heads": 10**15}, "'3/q' is missing"),
        ({"n_heads": 2}, "'2/causal.npy' does not belong"),
        ({"0/scale": [1, 2]}, "'0/scale' must be one value"),
        ({"0/q": X * np.nan}, "head 0 is invalid: q must be finite"),
        ({"0/q": np.array([[{}]])}, "'0/q.npy' holds object"),
    ],
)
def test_a_foreign_or_newer_file_is_refused(path, changes, message):
    np.savez(path, **members(**changes))
    with pytest.raises(ValueError, match=message):
        load_heads(path)


def test_nothing_can_expand_beyond_the_size_of_the_file(path):
    np.savez_compressed(path, **members())
    with pytest.raises(ValueError, match="is compressed"):
        load_heads(path)

    np.savez(path, **members(**{"0/q": None}))
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    )
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("0/q.npy", header.getvalue())
    with pytest.raises(ValueError, match="does not fill its shape"):
        load_heads(path)

    data = bytearray(VERSION_1.read_bytes())
    struct.pack_into("<I", data, data.index(b"PK\1\2") + 20, 2**31)  # a member's size
    path.write_bytes(data)
    with pytest.raises(ValueError, match="claim more bytes"):
        load_heads(path)


def test_a_private_file_stays_private(tmp_path):
    path = tmp_path / "heads.npz"
    path.touch(0o600)
    save_heads(path, Head([[1]], [[1]]))
    assert path.stat().st_mode & 0o777 == 0o600

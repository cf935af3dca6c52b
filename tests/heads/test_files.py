import dataclasses
import gzip
import io
import os
import shutil
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose, assert_array_equal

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
# Written from NAMED when version 2 began, and never to be regenerated either.
VERSION_2 = VERSION_1.with_name("version-2.npz")
NAMED = [*HEADS, Head(X.T, X.T, mask=np.eye(2, dtype=bool), name="tower.0.attn")]
VERSION_3 = VERSION_1.with_name("version-3.npz")  # likewise
FIXTURES = [(VERSION_1, HEADS), (VERSION_2, NAMED), (VERSION_3, NAMED)]


def assert_same(heads, expected):
    for head, other in zip(heads, expected, strict=True):
        for field in dataclasses.fields(Head):
            ours, theirs = getattr(head, field.name), getattr(other, field.name)
            assert type(ours) is type(theirs)
            assert_array_equal(ours, theirs, strict=True)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "heads.npz"


def members(source=VERSION_3, **changes):
    with np.load(source) as file:
        merged = {**file, **changes}
    return {name: value for name, value in merged.items() if value is not None}


@pytest.mark.parametrize("heads", [NAMED, []])
def test_everything_survives_a_round_trip(tmp_path, heads):
    save_heads(str(tmp_path / "no-suffix"), iter(heads))
    assert_same(load_heads(tmp_path / "no-suffix"), heads)
    assert os.listdir(tmp_path) == ["no-suffix"]


def test_every_version_is_read_and_the_last_is_written(path):
    for source, heads in FIXTURES:
        assert_same(load_heads(source), heads)
    save_heads(path, NAMED)
    assert list(members(path)) == list(members())


def test_equal_arrays_are_stored_or_held_once():
    stored = members()
    assert [name for name in stored if name.startswith("masks")] == [
        "masks/0",
        "masks/1",
    ]
    assert_array_equal(stored[f"masks/{stored['3/mask_id']}"], NAMED[3].mask)
    assert_array_equal(stored["3/k"], NAMED[3].k)
    *_, first, second = load_heads(VERSION_2)
    assert first.mask is second.mask
    assert first.k is second.k


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(("source", "heads"), FIXTURES)
def test_a_file_may_be_saved_again_with_more_in_it(path, save, source, heads):
    extra = {"tokens": ["a", "b"], "0/notes": np.array([{}])}
    save(path, **members(source, **extra))
    assert_same(load_heads(path), heads)


def test_a_stored_bias_of_zeros_and_ones_keeps_its_weights(path):
    np.savez(path, **members(VERSION_1, **{"0/mask": np.tri(3)}))
    weights = np.exp(-X @ X.T / 2**0.5 + np.tri(3))
    assert_allclose(load_heads(path)[0].weights(), weights / weights.sum(1)[:, None])


def test_byte_order_and_memory_order_do_not_matter(path):
    np.savez(path, **members(**{"1/q": np.asfortranarray(X, ">f4")}))
    assert_same(load_heads(path), NAMED)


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


@pytest.mark.parametrize(("save", "step"), [(np.savez, 1), (np.savez_compressed, 7)])
def test_a_flipped_byte_is_refused_or_harmless(path, save, step):
    save_heads(path, HEADS[2])
    save(path, **members(path))
    data, refused = path.read_bytes(), 0
    # One byte stands for each run of spaces, with which NumPy pads its headers.
    positions = [i for i in range(0, len(data), step) if data[i : i + 2] != b"  "]
    for position in positions:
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
    assert refused > len(positions) / 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": None}, "not written by save_heads"),
        ({"format": "weights"}, "not written by save_heads"),
        ({"version": 4, "n_heads": None}, "format version 4.*upgrade attnlib"),
        ({"version": "1"}, "damaged: version='1'"),
        ({"n_heads": -1}, "n_heads=-1"),
        ({"n_heads": 10**15}, "'4/fields' is missing"),
        ({"n_heads": 2}, "more heads than n_heads=2"),
        ({"masks/1": None}, "'masks/1' is missing"),
        ({"3/name": 7}, "head 3 is invalid: name must be a string"),
        ({"0/scale": [1, 2]}, "'0/scale' must be one value"),
        ({"0/q": X * np.nan}, "head 0 is invalid: q must be finite"),
        ({"0/q": np.array([[{}]])}, "'0/q' cannot be read: Object arrays"),
    ],
)
def test_a_foreign_or_newer_file_is_refused(path, changes, message):
    np.savez(path, **members(**changes))
    with pytest.raises(ValueError, match=message):
        load_heads(path)


def test_the_loss_of_any_member_is_noticed(path):
    for name in members():
        np.savez(path, **members(**{name: None}))
        cause = "not written by" if name == "format" else f"'{name}' is missing"
        with pytest.raises(ValueError, match=cause):
            load_heads(path)


@pytest.mark.parametrize("source", [VERSION_2, VERSION_3])
def test_a_member_that_takes_the_name_of_another_is_noticed(path, source):
    data = bytearray(source.read_bytes())
    data[data.rindex(b"2/mask_id")] ^= 1  # in the directory, it becomes 3/mask_id
    path.write_bytes(data)
    with pytest.raises(ValueError, match="2/mask_id"):
        load_heads(path)


def test_heads_and_fields_may_be_taken_out_on_purpose(path):
    kept = {x: y for x, y in members().items() if not x.startswith(("2/", "3/", "1/v"))}
    fields = str(kept["1/fields"]).replace(" v ", " ")
    np.savez(path, **kept | {"n_heads": 2, "1/fields": fields})
    assert_same(load_heads(path), [HEADS[0], dataclasses.replace(HEADS[1], v=None)])


def test_a_file_that_was_unpacked_and_zipped_again(path):
    shutil.unpack_archive(VERSION_3, folder := path.parent / "heads", "zip")
    assert_same(load_heads(shutil.make_archive(path, "zip", folder)), NAMED)
    with pytest.raises(ValueError, match="zip the folder's contents"):
        load_heads(shutil.make_archive(path, "zip", path.parent, "heads"))


def test_a_shape_that_shrank_is_noticed(path):
    save_heads(path, Head(np.ones((500, 1)), np.ones((500, 1)), np.ones((500, 8))))
    path.write_bytes(path.read_bytes().replace(b"(500, 8)", b"(500, 4)"))
    with pytest.raises(ValueError, match=r"Bad CRC.*'0/v\.npy'"):
        load_heads(path)


def test_a_shape_that_the_bytes_do_not_fill_is_refused(path):
    np.savez(path, **members(**{"0/q": None}))
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    )
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("0/q.npy", header.getvalue())
    with pytest.raises(ValueError, match="'0/q' cannot be read"):
        load_heads(path)


def test_a_file_that_unpacks_to_more_than_the_memory_is_refused(path, monkeypatch):
    np.savez(path, **members())
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("padding.npy", bytes(3 * 2**26))
    memory = SimpleNamespace(available=1e8)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    with pytest.raises(ValueError, match=r"unpacked, it is too large.*0\.2 GB"):
        load_heads(path)


def test_a_gzipped_file_is_named_as_such(path):
    path.write_bytes(gzip.compress(VERSION_2.read_bytes()))
    with pytest.raises(ValueError, match="gzip; unpack it first"):
        load_heads(path)


def test_a_read_only_file_is_not_replaced(path):
    save_heads(path, HEADS)
    path.chmod(0o444)
    with pytest.raises(PermissionError, match=r"read-only.*heads\.npz"):
        save_heads(path, [])
    assert_same(load_heads(path), HEADS)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_only_a_plain_file_is_written_or_replaced(path):
    os.mkfifo(path)
    with pytest.raises(OSError, match="Not a plain file"):
        save_heads(path, HEADS)
    for folder in (path.parent, f"{path.parent}/results/"):
        with pytest.raises(IsADirectoryError):
            save_heads(folder, HEADS)
    assert path.is_fifo()
    assert os.listdir(path.parent) == [path.name]


def test_a_private_file_stays_private(tmp_path):
    path = tmp_path / "heads.npz"
    path.touch(0o600)
    save_heads(path, Head([[1]], [[1]]))
    assert path.stat().st_mode & 0o777 == 0o600

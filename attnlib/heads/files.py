"""Heads on disk. The appendix of the book describes the format."""

import errno
import functools
import os
import shutil
import tempfile
import tokenize
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from attnlib._validation import require_memory
from attnlib.attention import looks_boolean
from attnlib.heads.head import Head, head_list, held_once

_FORMAT, _VERSION = "attnlib-heads", 3
_ARRAYS = ("q", "k", "v", "mask")
_COMMON = ("q", "k", "v", "scale", "causal", "softcap", "layer", "index")
_LATER = (*_COMMON, "name", "mask_id")
_FIELDS = {1: (*_COMMON, "mask"), 2: _LATER, 3: _LATER}  # by version
_REQUIRED = ("q", "k", "scale", "causal")
# All that zipfile and NumPy's header parser raise on bytes they cannot make out.
_DAMAGE = (
    *(zipfile.BadZipFile, EOFError, OSError, OverflowError, RuntimeError),
    *(SyntaxError, tokenize.TokenError, TypeError, ValueError, MemoryError, zlib.error),
)


def save_heads(path: str | os.PathLike[str], heads: Head | Iterable[Head]) -> None:
    """Write heads to one ``.npz`` file, which needs only NumPy to be read.

    The file appears whole or not at all. See :doc:`/book/file-format`.

    Parameters
    ----------
    path : str or path-like
        The file to write or replace. No suffix is added.
    heads : Head or iterable of Head
        They may differ in size.

    Raises
    ------
    OSError
        If `path` is read-only, or names anything but a plain file.
    """
    target, heads = _path(path).resolve(), head_list(heads)
    if os.fspath(path).endswith(("/", os.sep)) or target.is_dir():
        raise IsADirectoryError(errno.EISDIR, "Names a folder", os.fspath(path))
    if target.exists() and not target.is_file():
        raise OSError(errno.EINVAL, "Not a plain file", os.fspath(path))
    # A rename asks only for the right to write to the folder.
    if target.exists() and not (
        target.stat().st_mode & 0o222 and os.access(target, os.W_OK)
    ):
        raise PermissionError(errno.EACCES, "The file is read-only", os.fspath(path))
    pool: dict[Any, Any] = {}
    masks = {id(head.mask): head.mask for head in heads if head.mask is not None}
    masks = {key: held_once(mask, pool) for key, mask in masks.items()}
    numbers = {id(mask): j for j, mask in enumerate(pool.values())}
    members: dict[str, Any] = {f"masks/{j}": m for j, m in enumerate(pool.values())}
    for i, head in enumerate(heads):
        fields = dict(vars(head))
        if head.mask is not None:
            fields["mask_id"] = numbers[id(masks[id(head.mask)])]
        names = [name for name in _FIELDS[_VERSION] if fields.get(name) is not None]
        members |= {f"{i}/{name}": fields[name] for name in names}
        members[f"{i}/fields"] = " ".join(names)
    members.update(format=_FORMAT, version=_VERSION, n_heads=len(heads))
    try:
        with tempfile.TemporaryDirectory(prefix=".heads-", dir=target.parent) as folder:
            temporary = Path(folder, "heads.npz")
            with temporary.open("wb") as file:
                np.savez(file, **members)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, temporary)
            temporary.replace(target)
    except OSError as error:  # name the file that was asked for
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error


def load_heads(path: str | os.PathLike[str]) -> list[Head]:
    """Read the heads that :func:`save_heads` wrote.

    Nothing is unpickled, and a file that would not fit in memory when unpacked is
    refused. Equal arrays are held once. See :doc:`/book/file-format`.

    Parameters
    ----------
    path : str or path-like
        The file to read.

    Returns
    -------
    list of Head

    Raises
    ------
    ValueError
        If the file is truncated, damaged, of another kind or of a newer version.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "heads.npz")
    ...     save_heads(path, [Head(np.eye(3), np.eye(3), layer=2)])
    ...     load_heads(path)
    [<Head: layer 2, 3 tokens, dimension 3>]
    """
    with _path(path).open("rb") as file:
        try:
            return _read_heads(file)
        except _DAMAGE as error:
            cause = str(error) or "it is truncated"
            raise ValueError(f"cannot load heads from {path}: {cause}") from error


def _path(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a file name; got {type(path).__name__}")
    return Path(path)


def _read_heads(file: BinaryIO) -> list[Head]:
    start = file.read(4)
    if start.startswith(b"\x1f\x8b"):
        raise ValueError("it is packed with gzip; unpack it first")
    if start != b"PK\3\4" or not zipfile.is_zipfile(file):
        raise ValueError("it is truncated, or not an .npz file")
    file.seek(0)
    with np.load(file, allow_pickle=False) as archive:
        size = sum(member.file_size for member in archive.zip.infolist())
        require_memory("unpacked, it", (size,), np.uint8)
        # NumPy stops where a header says, which may be short of the checksum.
        # Unlike testzip, this also visits a member that has taken another's name.
        for member in archive.zip.infolist():
            with archive.zip.open(member) as stream:
                while stream.read(2**20):
                    pass
        return _heads_in(archive)


def _heads_in(archive: Any) -> list[Head]:
    present = set(archive.files)
    pool: dict[Any, Any] = {}

    @functools.cache
    def take(name: str, single: bool = True) -> Any:
        if name not in present:
            raise ValueError(f"it is damaged: {name!r} is missing")
        try:
            array = np.asarray(archive[name])
        except _DAMAGE as error:
            raise ValueError(f"{name!r} cannot be read: {error}") from error
        if array.dtype.kind not in "biufU":
            raise ValueError(f"{name!r} holds {array.dtype}, not numbers or text")
        if single and array.ndim:
            raise ValueError(f"{name!r} must be one value; got shape {array.shape}")
        array = array.astype(array.dtype.newbyteorder("="), copy=False)
        return array.item() if single else held_once(array, pool)

    if "format" not in present or take("format") != _FORMAT:
        if any(name.endswith(("/format", "\\format")) for name in present):
            raise ValueError("its arrays are in a folder; zip the folder's contents")
        raise ValueError("it was not written by save_heads")
    version = take("version")
    if type(version) is int and version > _VERSION:
        raise ValueError(
            f"it has format version {version}, and this attnlib reads up to "
            f"{_VERSION}; upgrade attnlib"
        )
    n_heads = take("n_heads")
    if version not in _FIELDS or type(n_heads) is not int or n_heads < 0:
        raise ValueError(f"it is damaged: version={version!r}, n_heads={n_heads!r}")
    if f"{n_heads}/q" in present:
        raise ValueError(f"it is damaged: it has more heads than n_heads={n_heads}")
    heads = []
    for i in range(n_heads):
        listed = str(take(f"{i}/fields")).split() if version > 2 else []
        arguments = {
            name: take(f"{i}/{name}", name not in _ARRAYS)
            for name in _FIELDS[version]
            if name in (*_REQUIRED, *listed) or f"{i}/{name}" in present
        }
        if "mask_id" in arguments:
            arguments["mask"] = take(f"masks/{arguments.pop('mask_id')}", False)
        if "mask" in arguments and looks_boolean(arguments["mask"]):
            arguments["mask"] = arguments["mask"] - 1  # in a file, floats are a bias
        try:
            heads.append(Head(**arguments))
        except (TypeError, ValueError) as error:
            raise ValueError(f"head {i} is invalid: {error}") from None
    return heads

"""Heads on disk. The appendix of the book describes the format."""

import io
import math
import os
import secrets
import shutil
import tokenize
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from attnlib._validation import Array, require_memory
from attnlib.heads.head import Head, head_list

_FORMAT, _VERSION = "attnlib-heads", 1
_ARRAYS = ("q", "k", "v", "mask")
_SCALARS = ("scale", "causal", "softcap", "layer", "index")
_REQUIRED = ("q", "k", "scale", "causal")
# All that zipfile and NumPy's header parser raise on bytes they cannot make out.
_DAMAGE = (
    *(zipfile.BadZipFile, EOFError, OSError, OverflowError, RuntimeError),
    *(SyntaxError, tokenize.TokenError, TypeError, ValueError),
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
    """
    target, heads = _path(path).resolve(), head_list(heads)
    members: dict[str, Any] = {
        f"{i}/{name}": getattr(head, name)
        for i, head in enumerate(heads)
        for name in _ARRAYS + _SCALARS
        if getattr(head, name) is not None
    }
    # These come last, so that a file which has lost its tail cannot pass for whole.
    members.update(format=_FORMAT, version=_VERSION, n_heads=len(heads))
    temporary = target.parent / f".heads-{secrets.token_hex(8)}.tmp"
    try:
        with temporary.open("xb") as file:
            if target.is_file():
                shutil.copymode(target, temporary)
            np.savez(file, **members)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:  # name the file that was asked for
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        if temporary.exists():
            temporary.unlink()


def load_heads(path: str | os.PathLike[str]) -> list[Head]:
    """Read the heads that :func:`save_heads` wrote.

    Nothing is unpickled, and memory stays within a small multiple of the size of
    the file, so the file need not be trusted. See :doc:`/book/file-format`.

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
    if not zipfile.is_zipfile(file):
        raise ValueError("it is truncated, or not an .npz file")
    with zipfile.ZipFile(file) as archive:
        size = sum(member.compress_size for member in archive.infolist())
        if size > os.fstat(file.fileno()).st_size:
            raise ValueError("it is damaged: its members claim more bytes than it has")
        require_memory("it", (size,), np.uint8)
        unread = set(archive.namelist())

        def take(name: str, *, single: bool = True) -> Any:
            if f"{name}.npy" not in unread:
                raise ValueError(f"it is damaged: {name!r} is missing")
            unread.remove(f"{name}.npy")
            array = _read_array(archive, f"{name}.npy")
            if single and array.ndim:
                raise ValueError(f"{name!r} must be one value; got shape {array.shape}")
            return array.item() if single else array

        if "format.npy" not in unread or take("format") != _FORMAT:
            raise ValueError("it was not written by save_heads")
        version = take("version")
        if type(version) is int and version > _VERSION:
            raise ValueError(
                f"it has format version {version}, and this attnlib reads up to "
                f"{_VERSION}; upgrade attnlib"
            )
        n_heads = take("n_heads")
        if version != _VERSION or type(n_heads) is not int or n_heads < 0:
            raise ValueError(f"it is damaged: version={version!r}, n_heads={n_heads!r}")
        heads = []
        for i in range(n_heads):
            arguments = {
                name: take(f"{i}/{name}", single=name in _SCALARS)
                for name in _ARRAYS + _SCALARS
                if name in _REQUIRED or f"{i}/{name}.npy" in unread
            }
            try:
                heads.append(Head(**arguments))
            except (TypeError, ValueError) as error:
                raise ValueError(f"head {i} is invalid: {error}") from None
        if unread:
            raise ValueError(f"it is damaged: {min(unread)!r} does not belong in it")
    return heads


def _read_array(archive: zipfile.ZipFile, name: str) -> Array:
    """Read one member. `numpy.load` would allocate whatever its header asks for."""
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{name!r} is compressed, which the format does not allow")
    data = archive.read(name)  # checks the CRC
    stream = io.BytesIO(data)
    if np.lib.format.read_magic(stream) != (1, 0):
        raise ValueError(f"{name!r} is not in version 1.0 of the .npy format")
    shape, fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in "biufU":
        raise ValueError(f"{name!r} holds {dtype}, where only numbers are allowed")
    if math.prod(shape) * dtype.itemsize != len(data) - stream.tell():
        raise ValueError(f"it is damaged: {name!r} does not fill its shape {shape}")
    flat = np.frombuffer(data, dtype, offset=stream.tell())
    array = flat.reshape(shape, order="F" if fortran else "C")
    return array.astype(dtype.newbyteorder("="), copy=False)

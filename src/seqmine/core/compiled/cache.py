"""The on-disk cache of compiled kernels. It is optional: after any failure, the kernel is compiled.

A file's name is a hash of all that its machine code depends on, so stale code is never loaded, and
any number of installs and machines can share one directory.
"""

import contextlib
import functools
import hashlib
import marshal
import os
import stat
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

from platformdirs import user_cache_path

from seqmine.core.compiled.fingerprint import compute_fingerprint

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_MAX_UNUSED_SECONDS = 90 * 86400
# Numba's environment variables that have no effect on a kernel's machine code.
_RUNTIME_VARIABLES = ("NUMBA_NUM_THREADS", "NUMBA_THREADING_LAYER", "NUMBA_CACHE_DIR")


class MachineCode(NamedTuple):
    object_file: bytes
    symbol: str
    imported_symbols: list[str]  # the C functions that the kernel calls
    parameter_types: list[str]  # LLVM type names
    result_format: str  # a `struct` format
    returns_tuple: bool


def get_cache_path(function: Any, signature: tuple[Any, ...]) -> Path | None:
    """The cache file of `function`, compiled for this processor and these argument types.

    Returns None if no cache directory is configured and the user has no home directory.
    """
    try:
        directory = Path(
            os.environ.get("SEQMINE_CACHE_DIR")
            or os.environ.get("NUMBA_CACHE_DIR")
            or user_cache_path("seqmine")
        )
    except RuntimeError:
        return None
    settings = sorted(
        (name, value)
        for name, value in os.environ.items()
        if name.startswith("NUMBA_") and not name.startswith(_RUNTIME_VARIABLES)
    )
    inputs = _describe_toolchain(), settings, signature, compute_fingerprint(function)
    key = hashlib.sha256(repr(inputs).encode()).hexdigest()[:32]
    return directory.absolute() / "seqmine-kernels" / f"{function.__name__}-{key}.kernel"


@functools.cache
def _describe_toolchain() -> tuple[Any, ...]:
    """The processor, the versions of Python and LLVM, and a hash of this package's source."""
    import llvmlite
    import llvmlite.binding as llvm

    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return (
        llvm.get_process_triple(),
        llvm.get_host_cpu_name(),
        llvm.get_host_cpu_features(),
        llvmlite.__version__,
        sys.implementation.cache_tag,
        hashlib.sha256(sources).digest(),
    )


def read_machine_code(path: Path | None) -> MachineCode | None:
    """Return None if the file is missing, damaged, or under another user's control."""
    if path is None:
        return None
    try:
        with path.open("rb") as file:
            if not _is_trusted(os.fstat(file.fileno())):
                return None
            checksum, body = file.read(_CHECKSUM_BYTES), file.read()
    except OSError:
        return None
    if checksum != _compute_checksum(path, body):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # Eviction goes by the time of last use.
    return MachineCode(*marshal.loads(body))


def write_machine_code(path: Path | None, code: MachineCode) -> None:
    """Write the file atomically, and evict the kernels that have not been used for 90 days."""
    import tempfile

    if path is None:
        return
    body = marshal.dumps(tuple(code))
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as temporary_directory:
            temporary_path = Path(temporary_directory, path.name)
            temporary_path.write_bytes(_compute_checksum(path, body) + body)
            temporary_path.chmod(0o644)
            temporary_path.replace(path)
        for cached_path in path.parent.glob("*.kernel"):
            if time.time() - cached_path.stat().st_mtime > _MAX_UNUSED_SECONDS:
                cached_path.unlink()


def _is_trusted(status: os.stat_result) -> bool:
    """Whether only this user or root can have written the file, whose content will be executed."""
    if sys.platform == "win32":  # The access list of the user's cache directory protects it.
        return True
    is_shared = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    return status.st_uid in (0, os.geteuid()) and not is_shared


def _compute_checksum(path: Path, body: bytes) -> bytes:
    """Covers the file name, so that a renamed file is not taken for another kernel."""
    return hashlib.sha256(path.name.encode() + body).digest()

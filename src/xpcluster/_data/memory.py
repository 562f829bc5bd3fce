"""The memory limit: reading it, its default, and how it is shared out."""

import numbers
import os
import re
from typing import NamedTuple

from xpcluster._data.rows.budget import Budget
from xpcluster._data.rows.resident import ROW_BYTES

MIB = 1 << 20
HOST_DEFAULT = 900 * MIB
USUAL_MEMORY = 8192 * MIB  # Where the system does not say, as on Windows.
HOST_SCRATCH = 8 * MIB  # Larger temporaries fall out of the cache, and are slower.
DEVICE_SCRATCH = 512 * MIB  # Enough work for each launch to hide its cost.
DEVICE_SHARE = 0.8  # Of what is free; the rest is left to the allocator's fragments and to other programs.
STREAM_BYTES = 520 * MIB  # Four of the largest blocks that are streamed.
MIN_ROOM = 500

_SIZE = re.compile(r"\s*(\d+\.?\d*(?:e\d+)?|\.\d+)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)


def parse_limit(limit: object) -> int | None:
    """Bytes, from a number or from text such as "2GB" (powers of 1000) or "512 MiB" (powers of 1024)."""
    if limit is None:
        return None
    size = 0.0
    if isinstance(limit, str) and (match := _SIZE.fullmatch(limit)):
        number, prefix, binary = match.groups()
        size = float(number) * (1024 if binary else 1000) ** ("kmgt".index(prefix.lower()) + 1 if prefix else 0)
    elif isinstance(limit, numbers.Real) and not isinstance(limit, bool):
        size = float(limit)
    if not 1 <= size < float("inf"):
        raise ValueError(f'memory_limit must be a positive number of bytes or text such as "2GB", not {limit!r}')
    return int(size)


class Needs(NamedTuple):
    """What a job must hold whatever the limit, beside its input and results."""

    center_copies: int = 10  # Float64 arrays the size of the centres: means, sums, anchors and the like.
    row_bytes: int = 0
    small_scratch: bool = False  # Whether its temporaries should also stay small beside the input.
    cached: bool = True  # Whether it passes over the same rows often enough for caches to pay.


def _host_default(input_bytes: int) -> int:
    """Return the default memory limit. It grows with the input only so far: a file may be far larger than memory."""
    if input_bytes <= 2 * HOST_DEFAULT:
        return HOST_DEFAULT
    known = "SC_PHYS_PAGES" in getattr(os, "sysconf_names", ())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if known else USUAL_MEMORY
    return max(HOST_DEFAULT, min(input_bytes // 2, memory // 4))


def share_out(
    limit: int | None,
    needs: Needs,
    shape: tuple[int, int],
    input_bytes: int,
    k: int,
    free_on_device: int | None,
    copied: bool,
    streamed: bool = False,
) -> Budget:
    """Divide the memory limit into a `Budget`, or refuse a limit that is too small.

    `free_on_device` is None for work on the host. `copied` says that the input is brought to the device whole.
    """
    n, d = shape
    fixed = needs.center_copies * 8 * k * (d + 4) + needs.row_bytes * n
    if limit is not None and limit < (least := fixed + max(fixed // 4, MIN_ROOM)):
        raise ValueError(
            f"memory_limit is {limit:,} bytes, but this job on {n:,} × {d} values needs {least:,}; raise it"
        )
    if limit is None:
        limit = _host_default(input_bytes) if free_on_device is None else int(DEVICE_SHARE * free_on_device)
    room = max(limit - fixed - copied * input_bytes, limit // 5)
    most = min(HOST_SCRATCH, max(MIB, input_bytes // 8)) if needs.small_scratch else HOST_SCRATCH
    scratch = min(room // 4, most if free_on_device is None else DEVICE_SCRATCH)
    block = min(
        room // 4,
        max(n * ROW_BYTES, 2 * scratch, streamed * min(input_bytes, STREAM_BYTES)),
    )
    return Budget(scratch, block, room - block - scratch, needs.cached)

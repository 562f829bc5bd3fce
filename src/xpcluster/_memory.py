"""The memory limit: reading it, its default, and how it is shared out."""

import numbers
import re

from xpcluster._rows.resident import ROW_BYTES, Budget

MIB = 1 << 20
HOST_DEFAULT = 900 * MIB
HOST_SCRATCH = 8 * MIB  # Larger temporaries fall out of the cache, and are slower.
DEVICE_SCRATCH = 512 * MIB  # Enough work for each launch to hide its cost.
DEVICE_SHARE = 0.8  # Of what is free; the rest is left to the allocator's fragments and to other programs.
CENTER_COPIES = 10  # Float64 arrays the size of the centres that a fit holds at once: means, sums, anchors ...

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


def share_out(
    limit: int | None,
    input_bytes: int,
    shape: tuple[int, int],
    k: int,
    free_on_device: int | None,
    held: int,
    lean: bool,
) -> Budget:
    """`free_on_device` is None for work on the host. `held` bytes of the limit go to a copy of the input.

    A `lean` job keeps its temporaries small beside its input.
    """
    n, d = shape
    fixed = CENTER_COPIES * 8 * k * (d + 4)
    if limit is None:
        room = max(HOST_DEFAULT, input_bytes // 2) if free_on_device is None else int(DEVICE_SHARE * free_on_device)
        room = max(room - held - fixed, room // 4)
    elif (room := limit - fixed) < fixed // 4:
        raise ValueError(
            f"memory_limit is {limit:,} bytes, but {k} centres of {d} features need {fixed + fixed // 4:,}; raise it"
        )
    else:
        room = max(room - held, room // 4)
    most = min(HOST_SCRATCH, max(MIB, input_bytes // 8)) if lean else HOST_SCRATCH
    scratch = min(room // 4, most if free_on_device is None else DEVICE_SCRATCH)
    block = min(room // 4, max(n * ROW_BYTES, 2 * scratch))
    return Budget(scratch, block, spare=room - block - scratch)

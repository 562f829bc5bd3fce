"""The bytes that work on some rows may take."""

from dataclasses import dataclass, field

MIN_SCRATCH = 1 << 12


@dataclass(frozen=True)
class Budget:
    scratch: int  # Temporaries inside a primitive.
    block: int  # Temporaries that grow with a block, and the block itself if it must be copied.
    cache_bytes: int  # Caches and samples.
    cached: bool = True  # Whether blocks get a share of that.
    failed_sizes: list[int] = field(default_factory=list)  # A block's bytes at each out-of-memory error.

    @property
    def now(self) -> "Budget":
        """The budget after any out-of-memory errors: each halves a block, and after the first nothing is cached."""
        if not self.failed_sizes:
            return self
        block = min(self.block, self.failed_sizes[-1] // 2)
        return Budget(max(1, min(self.scratch >> len(self.failed_sizes), block)), block, 0)

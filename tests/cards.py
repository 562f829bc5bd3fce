"""Stand-ins for a GPU, which take the Triton kernels' launches with NumPy arrays as arguments."""

import re

import numpy as np

from xpcluster._kernels.cuda.launch import Built, Card


class HostCard(Card):
    def address(self, array):
        return array.ctypes.data


class Pointer:
    """What the interpreter asks of a tensor."""

    def __init__(self, array):
        self.dtype, self.array = array.dtype, array

    def data_ptr(self):
        return self.array.ctypes.data


class Interpreter(HostCard):
    """Runs each kernel in Triton's interpreter. TRITON_INTERPRET=1 must be set before the kernels are imported.

    Unlike a card, it fails on any access outside the kernel's arguments.
    """

    def __init__(self, monkeypatch, choice=0):
        from triton.runtime.interpreter import GridExecutor, InterpreterBuilder

        super().__init__(capability=90, shared_bytes=0, processors=1)
        self.choice, self.extents = choice, []
        # These copy PyTorch tensors to the host and back.
        monkeypatch.setattr(GridExecutor, "_init_args_hst", lambda _, args, named: (args, named))
        monkeypatch.setattr(GridExecutor, "_restore_args_dev", lambda *_: None)
        for name, pointer, mask in (
            ("create_masked_load", 1, 2),
            ("create_masked_store", 1, 3),
            ("create_atomic_rmw", 2, 4),
        ):
            monkeypatch.setattr(
                InterpreterBuilder, name, self.checked(getattr(InterpreterBuilder, name), pointer, mask)
            )

    def checked(self, access, pointer, mask):
        def check_then_access(*args, **named):
            used = args[pointer].data[np.broadcast_to(args[mask].data.astype(bool), args[pointer].data.shape)]
            assert not used.size or any(low <= used.min() and used.max() < high for low, high in self.extents)
            return access(*args, **named)

        return check_then_access

    def build(self, kernel, args, choices, constants):
        tiles = choices[self.choice]

        def run(programs, args):
            self.extents = [np.lib.array_utils.byte_bounds(arg) for arg in args if isinstance(arg, np.ndarray)]
            plain = [Pointer(arg) if isinstance(arg, np.ndarray) else int(arg) for arg in args]
            with np.errstate(all="ignore"):  # As on a card.
                kernel[(programs,)](*plain, **constants, **tiles)

        return Built(run, tiles)


class Compiler(HostCard):
    """Compiles each kernel for a card, and runs nothing."""

    def __init__(self, capability, shared_bytes):
        super().__init__(capability, shared_bytes, processors=100)
        self.compiled = []

    def load(self, compiled):
        self.compiled.append(compiled)
        entry = re.search(r"\.entry \w+\((.*?)\)", compiled.asm["ptx"], re.DOTALL)[1]

        def run(programs, args):
            # What `Card.load` assumes: our arguments at their own sizes, then two pointers that may be null.
            sizes = [32 if isinstance(arg, int) else 64 for arg in args] + [64, 64]
            assert [int(bits) for bits in re.findall(r"\.param \.[a-z](\d+)", entry)] == sizes
            assert compiled.metadata.global_scratch_size == compiled.metadata.profile_scratch_size == 0

        return run

"""The primitives: the only code that exists more than once.

`portable` is the definition, in the array API alone. `cpu` (Numba) and `cuda` (Triton) give the same results
sooner. Each of the three packages satisfies `block.Kernels`.
"""

"""Ahead-of-time compilation of the CPU kernels: from Python, by Numba, to machine code that runs without Numba.

`declarations`, `targets` and `loader` are what a running program uses. `compiler`, `entry` and `intrinsics` import
Numba, and run in a process of their own: when a wheel is built, or on demand in a source checkout.
"""

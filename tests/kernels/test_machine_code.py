"""How the CPU kernels are compiled, kept, chosen and entered."""

import os
import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest
from conftest import posix, python

import xpcluster
from xpcluster._kernels.aot import loader, targets
from xpcluster._kernels.cpu.moments import _moments

checkout = pytest.mark.skipif(loader.CACHE is None, reason="a wheel compiles nothing")

# Prints a group's mean, which is 3 / 2, and how many modules were compiled for that.
MEAN = """
import numpy as np
from xpcluster._kernels import cpu
from xpcluster._kernels.aot import loader

compiled, compile_module = [], loader._compile
loader._compile = lambda module: compiled.append(module) or compile_module(module)
def mean():
    sums, zero = np.array([[2.0, 9, 2, 9, 3]]), np.zeros((1, 1))
    print(cpu.group_moments(sums, 0 * sums, zero, zero, zero).means.item(), len(compiled))
"""


@pytest.fixture
def kernels(tmp_path):
    """The folder of the kernels, in a copy of the package that has compiled nothing."""
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(xpcluster.__file__).parent, tmp_path / "xpcluster", ignore=ignored) / "_kernels"


def run(kernels, code="mean()"):
    return python(MEAN + code, PYTHONPATH=str(kernels.parents[1]), PYTHONDONTWRITEBYTECODE="1")


@checkout
def test_code_is_kept_until_any_source_changes_or_its_file_is_damaged(kernels):
    assert [run(kernels), run(kernels)] == ["1.5 1", "1.5 0"]
    constants = kernels / "results.py"  # Another file than the kernel's own, and it keeps its date.
    dates = constants.stat().st_atime_ns, constants.stat().st_mtime_ns
    constants.write_bytes(constants.read_bytes().replace(b"WEIGHT, SQUARES,", b"SQUARES, WEIGHT,"))
    os.utime(constants, ns=dates)
    assert run(kernels) == f"{3 / 9} 1"
    (code,) = kernels.glob("aot/__pycache__/*/*/*")  # The old code has gone.
    code.write_bytes(code.read_bytes()[:500] + bytes(8) + code.read_bytes()[508:])
    assert run(kernels) == f"{3 / 9} 1"


@checkout
def test_another_system_s_code_is_neither_loaded_nor_deleted(kernels):
    run(kernels)
    (folder,) = kernels.glob("aot/__pycache__/*/*")
    theirs = folder.rename(folder.with_name("sparc-sun-solaris"))
    assert run(kernels, "import sys, pathlib; sys.path.append(pathlib.Path('x')); mean()") == "1.5 1"
    assert len(os.listdir(theirs)) == 1


@checkout
def test_a_checkout_that_cannot_be_written_still_works(kernels):
    (kernels / "aot" / "__pycache__").touch()  # A file in the place of the folder stops even root.
    assert run(kernels) == "1.5 1"


@checkout
def test_source_that_is_edited_under_a_running_program_is_not_mixed_with_it(kernels):
    edit = f"open({str(kernels / 'results.py')!r}, 'a').write('TINY = 0.0')"
    with pytest.raises(AssertionError, match="start the program again"):
        run(kernels, f"{edit}\nmean()")


@checkout
def test_built_code_needs_no_numba_and_damage_to_it_is_named(kernels):
    built = kernels / "aot" / "machine_code" / loader.file_name("moments", targets.host_level())
    built.parent.mkdir()
    built.write_bytes(zlib.compress(loader._machine_code(_moments.function.__module__)))
    assert run(kernels, "mean()\nimport sys\nprint('numba' in sys.modules)") == "1.5 0\nFalse"
    built.write_bytes(built.read_bytes()[:-1])
    with pytest.raises(AssertionError, match="damaged; install xpcluster again"):
        run(kernels)


@posix
@checkout
def test_ctrl_c_stops_the_compiler(kernels):
    code = """
import os, signal, threading, time
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
threading.Timer(2, os.kill, (os.getpid(), signal.SIGINT)).start()
began = time.monotonic()
try:
    loader.address_of("xpcluster._kernels.cpu.labeling", "label_chunk<f4")
except KeyboardInterrupt:
    print(time.monotonic() - began - 2)
"""
    assert float(run(kernels, code)) < 1


def test_the_plainest_level_gives_the_same_labels():
    code = """
    import hashlib, numpy as np, xpcluster as xc
    X = np.random.default_rng(0).random((3000, 45), np.float32)
    labels = [xc.KMeans(k, init=X[:k], max_iter=5).fit(X).labels_ for k in (2, 7, 90)]
    print(hashlib.sha256(np.array(labels)).hexdigest())
    """
    assert python(code, XPCLUSTER_CPU_LEVEL="baseline") == python(code)


@pytest.mark.parametrize(
    ("triple", "lacking", "levels"),
    [
        ("x86_64-pc-windows-msvc", [], ["baseline", "avx2", "avx512"]),
        ("x86_64-unknown-linux-gnu", ["avx512bw"], ["baseline", "avx2"]),  # Xeon Phi.
        ("x86_64-unknown-linux-gnu", ["movbe"], ["baseline"]),  # A virtual machine may hide any feature.
        ("arm64-apple-darwin23.0.0", [], ["baseline"]),
    ],
)
def test_a_processor_gets_only_levels_of_which_it_has_every_feature(monkeypatch, triple, lacking, levels):
    features = {name: name not in lacking for _, names in targets.X86_LEVELS.values() for name in names.split()}
    monkeypatch.setattr(targets.binding, "get_process_triple", lambda: triple)
    monkeypatch.setattr(targets.binding, "get_host_cpu_features", lambda: features)
    assert targets.host_levels() == levels


@pytest.mark.parametrize(
    ("last", "error"),
    [
        ([np.zeros((2, 2), np.float32)], TypeError),
        ([np.zeros((2, 2), np.int64)], TypeError),
        ([np.zeros((2, 2), ">f8")], TypeError),
        ([np.zeros(4)], TypeError),
        ([np.zeros((2, 2), order="F")], ValueError),
        ([None], TypeError),
        ([], IndexError),
    ],
)
def test_a_kernel_refuses_arguments_that_it_would_misread(last, error):
    sums, means, figures, centers = np.ones((2, 6)), np.zeros((2, 2)), np.zeros((5, 2)), np.zeros((2, 2))
    with pytest.raises(error):
        _moments(sums, means, figures, centers, centers, *last)
    assert not means.any()
    _moments(sums, means, figures, centers, centers, centers)
    assert (means == 1).all()


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("dtype", ["f4", "f8", "i4"])
def test_a_stated_byte_order_changes_nothing(rng, dtype, order):
    """SciPy's loadmat, h5py and Zarr state it."""
    X = rng.normal(0, 100, (300, 5)).astype(dtype)
    stated = X.astype(X.dtype.newbyteorder(order))
    for make in (xpcluster.KMeans, xpcluster.KMedoids, xpcluster.MiniBatchKMeans):
        labels = make(4, random_state=0).fit(X).labels_
        np.testing.assert_array_equal(make(4, random_state=0).fit(stated).labels_, labels)
    stated_labels = labels.astype(labels.dtype.newbyteorder(order))
    assert xpcluster.silhouette_score(stated, stated_labels) == pytest.approx(xpcluster.silhouette_score(X, labels))

"""The named workloads: each makes its rows, and says how many clusters to find.

The photographs are scikit-learn's sample images. Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017) is read from the
train-images-idx3-ubyte.gz that FASHION_MNIST names; by default, from where Debian's dataset-fashion-mnist puts it.
"""

import gzip
import os
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

FASHION = os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz")


class Workload(NamedTuple):
    make: Callable[..., Any]
    k: int


def photographs() -> list[np.ndarray]:
    from sklearn.datasets import load_sample_images

    return [picture.astype(np.float32) / 255 for picture in load_sample_images().images]


def pixels(copies: int = 1) -> np.ndarray:
    """Colours, dithered so that no start holds the same one twice."""
    colours = np.vstack([picture.reshape(-1, 3) for picture in photographs()] * copies)
    return colours + np.random.default_rng(0).random(colours.shape, np.float32) / 255


def patches(side: int, n: int | None = None) -> np.ndarray:
    view = np.lib.stride_tricks.sliding_window_view
    squares = np.vstack([view(picture, (side, side, 3)).reshape(-1, 3 * side**2) for picture in photographs()])
    return squares[np.random.default_rng(0).permutation(len(squares))[:n]]


def mixture(n: int, d: int, groups: int, dtype: type = np.float32, xp: Any = np) -> Any:
    """Overlapping groups whose spread falls with each feature, as in embeddings. Clean blobs would flatter bounds."""
    rng = xp.random.default_rng(0)
    spread = (xp.arange(1, d + 1) ** -0.5).astype(np.float32)
    middles = spread * rng.standard_normal((groups, d), dtype=np.float32)
    rows = rng.standard_normal((n, d), dtype=np.float32)
    rows *= np.float32(0.7) * spread
    rows += middles[rng.integers(0, groups, n)]
    return rows.astype(dtype, copy=False)


def fashion() -> np.ndarray:
    with gzip.open(FASHION) as file:
        return np.frombuffer(file.read()[16:], np.uint8).reshape(-1, 28 * 28) / np.float32(255)


def uniform(n: int, d: int, dtype: type = np.float32) -> np.ndarray:
    """No clusters at all: the worst case for bounds."""
    return np.random.default_rng(0).random((n, d), dtype)


def skewed(n: int, d: int) -> np.ndarray:
    """Long tails, as in a table of amounts: the worst case for a fixed grid."""
    return np.random.default_rng(0).lognormal(0, 1.5, (n, d))


def counts(n: int, d: int) -> np.ndarray:
    """Small whole numbers, with many ties."""
    rng = np.random.default_rng(0)
    return rng.poisson(rng.gamma(0.7, 3, (40, d))[rng.integers(40, size=n)])


def tokens(model: str, tensor: str) -> np.ndarray:
    """Real embeddings: a language model's vectors for its vocabulary."""
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    with safe_open(hf_hub_download(model, "model.safetensors"), "np") as file:
        return file.get_tensor(tensor)


minilm = partial(tokens, "sentence-transformers/all-MiniLM-L6-v2", "embeddings.word_embeddings.weight")
gpt2 = partial(tokens, "distilbert/distilgpt2", "transformer.wte.weight")


def start(n: int, k: int) -> np.ndarray:
    """The rows that every library starts from."""
    return np.sort(np.random.default_rng(1).choice(n, k, replace=False))


CPU = {
    "pixels": Workload(pixels, 64),
    "table16": Workload(partial(mixture, 1_000_000, 16, 30), 10),
    "patch48": Workload(partial(patches, 4, 400_000), 256),
    "embed128": Workload(partial(mixture, 200_000, 128, 2000), 1024),
    "fashion": Workload(fashion, 256),
    "fashion10": Workload(fashion, 10),
}

# Shapes between and beyond the named ones, so that those are not all that gets tuned.
CPU_OTHERS = {
    "d2-k5-f64": Workload(partial(mixture, 2_000_000, 2, 20, np.float64), 5),
    "d7-k3": Workload(partial(mixture, 1_000_000, 7, 30), 3),
    "d5-k2000": Workload(partial(mixture, 200_000, 5, 3000), 2000),
    "d21-k17": Workload(partial(mixture, 500_000, 21, 50), 17),
    "d33-k50-f64": Workload(partial(mixture, 300_000, 33, 100, np.float64), 50),
    "d101-k3": Workload(partial(mixture, 300_000, 101, 30), 3),
    "d101-k7-f64": Workload(partial(mixture, 200_000, 101, 30, np.float64), 7),
    "d257-k20": Workload(partial(mixture, 100_000, 257, 60), 20),
    "d385-k100": Workload(partial(mixture, 50_000, 385, 300), 100),
    "d63-k2000-f64": Workload(partial(mixture, 50_000, 63, 4000, np.float64), 2000),
    "small": Workload(partial(mixture, 20_000, 11, 30), 8),
    "uniform": Workload(partial(uniform, 100_000, 99), 40),
    "skewed-f64": Workload(partial(skewed, 500_000, 9), 30),
}


def gpu(cupy: Any) -> dict[str, Workload]:
    on_card = partial(mixture, xp=cupy)
    return {
        "pixels": Workload(lambda: cupy.asarray(pixels(16)), 64),
        "table16": Workload(partial(on_card, 2**24, 16, 30), 10),
        "patch192": Workload(lambda: cupy.asarray(patches(8)), 1024),
        "embed128": Workload(partial(on_card, 2**22, 128, 2000), 1024),
        "embed128-4k": Workload(partial(on_card, 2**20, 128, 8000), 4096),
        "embed256-16k": Workload(partial(on_card, 2**19, 256, 30000), 16384),
        "embed768": Workload(partial(on_card, 2**20, 768, 2000), 1024),
        "d32-k50": Workload(partial(on_card, 8_000_000, 32, 150), 50),
        "d64-k2000": Workload(partial(on_card, 3_000_000, 64, 4000), 2000),
        "fashion": Workload(lambda: cupy.asarray(fashion()), 256),
    }

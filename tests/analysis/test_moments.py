"""Column means and deviations agree with exact arithmetic, whatever the blocks and the size of the values."""

import statistics

import numpy as np
import pytest
from numpy.testing import assert_allclose

from xpcluster.analysis.scaled_rows import scale_rows
from xpcluster.plot._plot_data import PlotData


def of_a_table(X):
    scaled = scale_rows(X, np.arange(len(X)), "zscore")
    return scaled.shift, scaled.scale


def of_a_plot(X, weights=None):
    return PlotData(X, None, np.ones(len(X)) if weights is None else weights, None, [], "en").moments()


@pytest.mark.parametrize(("moments", "rows"), [(of_a_table, 1), (of_a_table, 7), (of_a_table, 50), (of_a_plot, 50)])
def test_huge_tiny_and_offset_columns_keep_their_digits(rng, monkeypatch, moments, rows):
    monkeypatch.setattr("xpcluster._utils.arrays.BLOCK_VALUES", 5 * rows)
    X = rng.uniform(-1, 1, (50, 5)) * [1, 1.7e308, 1e-200, 100, 0] + [0, 0, 0, 1.7e9, 0.1]
    mean, scale = moments(X)
    assert_allclose(mean, [statistics.mean(column) for column in X.T.tolist()], rtol=1e-12)
    assert_allclose(scale[:-1], [statistics.pstdev(column) for column in X.T.tolist()[:-1]], rtol=1e-8)
    assert (mean[-1], scale[-1]) == (0.1, 1)  # A constant has no deviation at all, and so is not scaled.


@pytest.mark.parametrize("dtype", ["int8", "float16", "bool"])
def test_narrow_types_are_summed_in_float64(rng, dtype):
    X = rng.choice([-128, 0, 127], (40, 3)).astype(dtype)
    assert_allclose(of_a_table(X), [X.astype(float).mean(axis=0), X.astype(float).std(axis=0)])


def test_a_whole_mean_is_exact_so_that_a_row_at_the_mean_has_no_direction():
    for count in range(1, 40):
        assert of_a_table(np.repeat([[1.0], [2], [3], [4], [5]], count, axis=0))[0] == 3


def test_a_whole_weight_is_repeated_rows(rng):
    X, weights = rng.standard_normal((40, 3)), rng.integers(0, 5, 40)
    repeated = np.repeat(X, weights, axis=0)
    assert_allclose(of_a_plot(X, weights), [repeated.mean(axis=0), repeated.std(axis=0)])

"""Figures hold the right numbers, keep small clusters in view, and show text as it was typed."""

import itertools
import time
import warnings

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from PIL import Image

from xpcluster import KMeans, KMedoids, choose_k, plot
from xpcluster.plot import _plot_data
from xpcluster.plot._typography import CHINESE_FONTS

LABELS = np.repeat([0, 1, 2], [50, 30, 20])


def axes(projection=None):
    return FigureCanvasAgg(Figure(layout="constrained")).figure.add_subplot(projection=projection)


def blobs(d):
    rng = np.random.default_rng(0)
    return 6 * rng.standard_normal((3, d))[LABELS] + rng.standard_normal((100, d))


def means(X):
    return np.array([X[label == LABELS].mean(axis=0) for label in range(3)])


def pixels(ax):
    ax.figure.canvas.draw()
    return np.asarray(ax.figure.canvas.buffer_rgba())[..., :3]


def in_order(points):
    return np.asarray(points)[np.argsort(points[:, 0])]


def test_two_features_are_drawn_as_they_are_in_their_clusters_colours(on):
    X, ax = blobs(2), axes()
    assert plot.scatter(on(X), on(LABELS), on(means(X)), ax=ax) is ax
    dots, stars = ax.collections
    assert np.array_equal(in_order(dots.get_offsets()), in_order(X))
    assert np.array_equal(stars.get_offsets(), means(X))
    shown = [to_hex(color) for color in dots.get_facecolors()[np.argsort(dots.get_offsets()[:, 0])]]
    assert shown == [plot.colors(3)[label] for label in LABELS[np.argsort(X[:, 0])]]


@pytest.mark.parametrize(("d", "standardize"), [(5, False), (5, True), (300, False)])
def test_more_features_are_projected_as_by_the_singular_value_decomposition(d, standardize):
    X = blobs(d) * np.linspace(1, 9, d) + 1e6
    ax = plot.scatter(X, LABELS, means(X), ax=axes(), standardize=standardize)
    left, values, _ = np.linalg.svd((X - X.mean(0)) / (X.std(0) if standardize else 1), full_matrices=False)
    assert np.allclose(abs(ax.collections[1].get_offsets()), abs(means(left[:, :2] * values[:2])))
    assert ax.get_ylabel() == f"Component 2 ({values[1] ** 2 / (values**2).sum():.0%} of variance)"


def test_without_an_ax_three_features_get_three_dimensions_and_settings_stay():
    from matplotlib import pyplot

    frame, backend = pd.DataFrame(blobs(3), columns=["a", "b", "c"]), mpl.get_backend()
    before = dict(mpl.rcParams)
    ax = plot.scatter(frame, KMeans(3, random_state=0).fit(frame))
    ax.figure.canvas.draw()
    assert ax.get_legend().get_window_extent().x1 <= ax.figure.bbox.x1
    pyplot.close(ax.figure)
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_zlabel()) == ("a", "b", "c")
    assert (dict(mpl.rcParams), mpl.get_backend()) == (before, backend)


def test_one_feature_gets_a_strip_for_each_cluster():
    X = blobs(1)
    points = in_order(plot.scatter(X, LABELS, means(X), ax=axes()).collections[0].get_offsets())
    assert np.array_equal(points[:, 1].round(), LABELS[np.argsort(X[:, 0])])


def test_a_far_outlier_is_marked_without_squeezing_the_clusters():
    X = np.vstack([blobs(2), [1e9, 0]])
    ax = plot.scatter(X, np.append(LABELS, -1), ax=axes())
    ((x, y),) = ax.collections[1].get_offsets()
    assert X[:-1, 0].max() < x < ax.get_xlim()[1] < X[:-1, 0].max() + np.ptp(X[:-1, 0])
    assert y == 0
    assert ax.get_legend().get_texts()[-1].get_text() == "Outlier"


def test_five_rows_among_a_million_are_seen_and_only_a_sample_is_moved(rng, monkeypatch):
    X, labels, moved = rng.standard_normal((1_000_000, 2), np.float32), np.zeros(1_000_000, int), []
    X[:5], labels[:5] = 0, 1  # In the thick of the crowd.
    monkeypatch.setattr(_plot_data, "to_host", lambda array: moved.append(array.shape) or array)
    start = time.process_time()
    ax = plot.scatter(X, labels, ax=axes())
    image = pixels(ax)
    assert time.process_time() - start < 5
    x, y = ax.transData.transform((0, 0))
    assert np.allclose(image[len(image) - round(y), round(x)] / 255, to_rgb(plot.colors(2)[1]), atol=0.05)
    assert max(shape[0] for shape in moved if len(shape) == 2) < 25_000


def test_a_sample_that_favours_small_clusters_does_not_bias_the_variance(rng):
    X, labels = rng.standard_normal((100_000, 4)) * [3, 1, 1, 1], np.repeat([0, 1], [99_800, 200])
    X[labels == 1, 1] += 30
    label = plot.scatter(X, labels, ax=axes(), max_points=3000).get_xlabel()
    assert float(label.split("(")[1].split("%")[0]) == pytest.approx(100 * X[:, 0].var() / X.var(0).sum(), abs=3)


def test_colours_stay_apart_and_do_not_depend_on_k():
    many = plot.colors(100)
    assert len(set(many)) == 100
    assert (many[:5], many[:13]) == (plot.colors(5), plot.colors(13))
    pairs = itertools.combinations(np.array([to_rgb(color) for color in many[:24]]), 2)
    assert min(np.linalg.norm(a - b) for a, b in pairs) > 0.15


def test_text_is_never_mathtext_and_an_underscore_hides_nothing():
    names, kinds = ["$\\nope{$", "a_b^2 $\\nope$"], np.array(["_low", "$\\nope$", "high"])[LABELS]
    for draw in (plot.scatter, plot.profiles, plot.pairs):
        ax = draw(blobs(2), kinds, ax=axes(), names=names)
        pixels(ax)  # Parsing any of these would raise.
        assert {text.get_text() for text in ax.get_legend().get_texts()} == set(kinds)
        assert set(names) <= {text.get_text() for text in ax.figure.findobj(mpl.text.Text)}


def test_chinese_names_bring_chinese_words_and_a_font_for_them():
    if not set(CHINESE_FONTS) & set(font_manager.get_font_names()):
        pytest.skip("no Chinese font is installed")
    frame = pd.DataFrame(blobs(4), columns=["收入", "年龄", "消费", "次数"])
    for draw in (plot.scatter, plot.profiles, plot.pairs):
        with warnings.catch_warnings(action="error"):  # matplotlib warns of each glyph that it lacks.
            pixels(ax := draw(frame, LABELS, ax=axes(), first=1))
        assert ax.get_legend().get_texts()[0].get_text() == "第 1 类"


def test_profiles_are_z_scores_of_the_features_that_differ_most(rng):
    X = np.hstack([rng.standard_normal((100, 5)), blobs(2), np.ones((100, 1))])
    ax = plot.profiles(X, LABELS, ax=axes(), max_features=2)
    assert [text.get_text() for text in ax.get_yticklabels()] == ["x6", "x7"]
    expected = (means(X) - X.mean(0))[:, 5:7] / X[:, 5:7].std(0)
    assert np.allclose([line.get_xdata() for line in ax.lines[1:]], expected)
    assert plot.profiles(X, np.arange(100) % 20, ax=axes()).images[0].get_array().shape == (8, 20)


def test_pairs_has_a_panel_for_each_pair_and_each_feature():
    X = blobs(3)
    panels = plot.pairs(X, LABELS, ax=axes()).child_axes
    corner = next(panel for panel in panels if (panel.get_xlabel(), panel.get_ylabel()) == ("x1", "x3"))
    assert len(panels) == 6
    assert np.array_equal(in_order(corner.collections[0].get_offsets()), in_order(X[:, [0, 2]]))


def test_curves_follow_the_choice_and_the_history():
    choice = choose_k(blobs(2), range(2, 5), estimator=KMeans(n_swaps=0, n_init=1), random_state=0)
    for measure in ("cost", "silhouette"):
        curve, ring = plot.elbow(choice, measure, ax=axes()).lines
        assert np.array_equal(curve.get_xydata().T, [[2, 3, 4], getattr(choice, measure)])
        assert list(ring.get_xdata()) == [choice.k]
    assert plot.convergence(choice.model, ax=axes()).lines[0].get_ydata()[-1] == choice.model.inertia_


def test_the_silhouette_spans_each_clusters_values_and_marks_their_mean(rng):
    values, labels = rng.uniform(-0.2, 0.9, 100_000), np.repeat([0, 1, -1], [99_990, 5, 5])
    ax = plot.silhouette(values, labels, ax=axes())
    for label, band in enumerate(ax.collections):
        x, y = band.get_paths()[0].vertices.T
        assert x.max() == values[labels == label].max()
        assert np.ptp(y) > 0.04
    assert ax.lines[0].get_xdata()[0] == pytest.approx(values[:-5].mean())


@pytest.mark.parametrize(
    "estimator",
    [KMeans(4, init="random", n_init=3, n_swaps=0, random_state=1), KMedoids(3, method="pam", standardize=True)],
    ids=["kmeans", "kmedoids"],
)
def test_an_animation_has_a_frame_for_each_iteration_of_the_winning_start(estimator, tmp_path):
    X, heard = blobs(2), []
    estimator.set_params(callback=lambda centers, cost: heard.append(cost))
    ax = plot.animate(X, estimator, tmp_path / "fit.gif", ax=axes())
    assert heard
    assert not hasattr(estimator, "labels_")
    model = estimator.fit(X)
    with Image.open(tmp_path / "fit.gif") as gif:
        assert gif.n_frames == model.n_iter_
    trails = np.array([line.get_xydata() for line in ax.lines]).transpose(1, 0, 2)
    assert np.array_equal(trails[-1], model.cluster_centers_)
    if isinstance(model, KMeans):
        costs = ((X[:, None, None] - trails) ** 2).sum(axis=3).min(axis=2).sum(axis=0)
        assert np.allclose(costs, model.history_["cost"])


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda X: plot.scatter(X, LABELS[:5]), "one label for each of the 100 rows"),
        (lambda X: plot.scatter(X[:, 0], LABELS), "must be 2-D"),
        (lambda X: plot.scatter(X, LABELS, means(X)[:2]), "3 clusters, but centers has 2"),
        (lambda X: plot.scatter(X, KMeans()), "not fitted"),
        (lambda X: plot.scatter(X, LABELS - 9), "every label is negative"),
        (lambda X: plot.scatter(X, names=["a"]), "one name for each of the 2"),
        (lambda X: plot.scatter(X, language="fr"), "language must be one of"),
        (lambda X: plot.scatter(X, ax=axes("3d")), "needs at least 3 features"),
        (lambda X: plot.pairs(X, ax=[axes()]), "one matplotlib Axes"),
        (lambda X: plot.profiles(np.where(X[7, 1] == X, np.nan, X), LABELS), "NaN or infinity in row 7, column 1"),
        (lambda X: plot.silhouette(X, LABELS), "silhouette_samples"),
        (lambda X: plot.elbow(X), "result of choose_k"),
        (lambda X: plot.convergence(KMeans()), "fitted estimator"),
        (lambda X: plot.animate(X, KMeans(), "fit.mp4"), ".gif file"),
    ],
)
def test_bad_input_is_refused_with_its_cause(draw, message):
    with pytest.raises((ValueError, TypeError), match=message):
        draw(blobs(2))

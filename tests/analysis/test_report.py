"""The report says what the data says, and in a browser it fetches nothing, runs nothing and fits the window."""

import base64
import dataclasses
import html
import json
import os
import re
import shutil
import subprocess
import sys
import threading
import tracemalloc
import warnings
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pytest

from xpcluster import Choice
from xpcluster._utils.text import Text
from xpcluster.analysis.findings import Comparison, Findings
from xpcluster.analysis.outputs.report import formatting
from xpcluster.analysis.outputs.report.page import render
from xpcluster.analysis.saved_model import SavedModel
from xpcluster.tables.table import Ignored, Skipped, Table

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
FIRST_ROW = 3  # As under a title and a header.


def findings_of(X, labels, features=None, language="en", table=None, **changes):
    """Findings for labels that are known, worked out by brute force."""
    n, d = X.shape
    k, some = labels.max(), slice(None, None, max(1, n // 2000))
    rows, own = X[some].astype(float), labels[some]
    centers = np.array([rows[own == number].mean(axis=0) for number in range(1, k + 1)])
    spread = np.ptp(rows[own > 0], axis=0)
    fields = {
        "X": X,
        "features": features or [f"x{column + 1}" for column in range(d)],
        "row_numbers": np.arange(n) + FIRST_ROW,
        "id_column": "ID",
        "read_ids": (lambda: np.char.mod("C%04d", np.arange(n))) if n < 10_000 else None,
        "filled": 0,
        "language": language,
        **dict.fromkeys(("class_column", "classes", "sheet", "original")),
        **{name: [] for name in ("percents", "skipped", "ignored_columns", "notes")},
        **{name: {} for name in ("levels", "fills")},
    }
    scale = np.where(spread > 0, spread, 1)
    distances = np.linalg.norm((X - centers[labels - 1]) / scale, axis=1) if n < 10_000 else np.zeros(n)
    found = Findings(
        source="customers.xlsx",
        table=Table(**fields | (table or {})),
        language=language,
        model=SavedModel(
            "kmeans", "euclidean", "minmax", fields["features"], *np.zeros((2, d)), scale, centers, {}, [], {}
        ),
        labels=labels,
        distances=distances,
        silhouettes=np.where((labels > 0) & (k > 1), np.linspace(0.3, 0.9, n), np.nan),
        estimated=False,
        scores={"cost": 1.0} | ({"silhouette": 0.6} if k > 1 else {}),
        choice=None,
        history=np.rec.fromarrays([[9.0, 5, 4, 4], [3.0, 1, 0.1, 0]], names="cost,shift"),
        model_file=None,
        comparison=None,
    )
    return dataclasses.replace(found, **changes)


def choice_of(k, ks=range(2, 8), **votes):
    ks = np.array(ks)
    widths = 0.6 - 0.05 * abs(ks - k)
    votes = dict.fromkeys(("elbow", "silhouette", "calinski_harabasz", "davies_bouldin"), k) | votes
    return Choice(k, None, "combined", ks, 9e4 / ks, widths, 900 * widths, 1 - widths, None, None, votes, widths)


def blobs(k, d, size=20):
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(1, k + 1), size)
    return 5 * rng.standard_normal((k, d))[labels - 1] + rng.standard_normal((k * size, d)), labels


def customers(features=("income", "age", "discount", "city"), levels=("Wuhan", "Xi'an"), table=None, **changes):
    """30 rich, 20 old who mostly live in the second city, 3 with large discounts, and one typing error."""
    labels = np.repeat([1, 2, 3, 0], [30, 20, 3, 1])
    X = np.array([[50_000, 2500, 12, 0], [90_000, 30, 10, 0], [30_000, 60, 10, 1], [30_000, 30, 40, 0]], float)[labels]
    X[:30, 0] += np.roll(np.r_[0, np.arange(1, 29) * 100 - 1450, 0], 7) + np.r_[-900, np.zeros(28), 900]
    X[30:35, 3] = 0
    table = {"levels": {features[3]: list(levels)}, "percents": [features[2]]} | (table or {})
    found = findings_of(X, labels, list(features), table=table, **changes)
    found.model.centers[:, 3] = found.model.centers[:, 3].round()
    return found


def words(page, section=None):
    if section:
        page = re.search(rf'<(\w+) id="{section}">.*?</\1>', page, re.DOTALL)[0]
    page = re.sub(r"<(style|svg).*?</\1>|</?[ab]\b[^>]*>", "", page, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


@pytest.fixture(scope="module")
def page():
    found = customers(
        choice=choice_of(3, elbow=4),
        table={
            "class_column": "tier",
            "classes": np.repeat(["gold", "silver", ""], [28, 25, 1]),
            "skipped": [Skipped(row, Text("age is empty", "年龄为空")) for row in range(100, 125)],
            "ignored_columns": [Ignored("phone", Text("it is an ID", "是编号"))],
        },
    )
    comparison = Comparison(np.r_[2, 2, found.labels[2:]], found.model.centers, 0.55, 51 / 53)
    return render(dataclasses.replace(found, comparison=comparison))


def test_the_answer_comes_first_with_its_reason(page):
    assert words(page, "answer").startswith("Cluster report · customers.xlsx 53 rows fall into 3 clusters")
    assert "2 to 7 clusters were compared, and 3 came out best." in words(page, "answer")
    assert "3 agree; the elbow of the cost prefers 4. Next best is 2." in words(page, "answer")
    assert page.index('id="clusters"') < page.index('id="outliers"') < page.index("<svg")


def test_clusters_are_described_in_the_tables_own_units(page):
    rich, old, discounted = words(page, "clusters").split("Cluster ")[1:]
    assert "30 rows · 57% Higher income" in rich
    assert f"income 90,000 {(30 * 90_000 + 23 * 30_000) / 53:,.0f}" in rich
    assert "Most typical: C0006 (row 9)" in rich
    assert f"city: Xi'an 75% {15 / 53:.0%}" in old
    assert f"discount 40.00% {(50 * 10 + 3 * 40) / 53:.2f}%" in discounted


def test_an_outlier_is_named_with_its_odd_value(page):
    assert f"56 C0053 age 2,500 {(33 * 30 + 20 * 60) / 53:.1f}" in words(page, "outliers")


def test_the_tables_count_what_they_say(page):
    assert "gold silver Cluster 1 28 2 Cluster 2 0 20 Cluster 3 0 3" in words(page, "classes")
    assert "Cluster 1 30 28 28 Cluster 2 20 22 20 Cluster 3 3 3 3" in words(page, "comparison")
    assert "Row 119: age is empty … and 5 more" in words(page, "reading")
    assert "phone: it is an ID" in words(page, "reading")


def test_each_caution_appears_only_when_it_applies(page):
    assert re.fullmatch(
        r"Read with care .*: age, discount\..* Cluster 3 has only 3 rows\. [^.]*\.", words(page, "cautions")
    )
    weak = findings_of(*blobs(3, 1), choice=choice_of(3, [2, 3]), scores={"silhouette": 0.2}, history=None)
    assert re.search("structure is weak.*3 is the greatest", words(render(weak), "cautions"))
    sound = render(findings_of(*blobs(3, 1), history=None))
    assert 'id="cautions"' not in sound
    assert "was set in advance" in words(sound, "answer")


def test_a_saved_model_may_leave_a_cluster_empty():
    X, labels = blobs(3, 2)
    found = findings_of(X, labels, model_file="last year.json", history=None)
    text = words(render(dataclasses.replace(found, labels=np.where(labels == 2, 1, labels))))
    assert "60 rows fall into 2 of 3 clusters The clusters are those of the saved model last year.json" in text
    assert "Cluster 2 received no rows" in text
    assert "nan" not in text.split()


def test_every_row_may_be_beyond_a_saved_models_reach():
    none = np.zeros(54, int)
    found = customers(model_file="m.json", history=None, scores={}, silhouettes=none * np.nan)
    text = words(render(dataclasses.replace(found, labels=none)))
    assert re.search("No row fits any cluster.*100% of the rows are far.*the farthest 20 of 54", text)
    assert "nan" not in text


def test_a_chinese_report_has_no_english_and_needs_no_font(monkeypatch):
    monkeypatch.setattr("matplotlib.font_manager.get_font_names", list)
    found = customers(("收入", "年龄", "折扣", "城市"), ("武汉", "西安"), language="zh", choice=choice_of(3, elbow=4))
    with warnings.catch_warnings(action="error"):
        page = render(found)
    names = "customers xlsx xpcluster means Calinski Harabasz Davies Bouldin exclude"
    assert set(re.findall("[A-Za-z]{3,}", words(page) + " ".join(re.findall(">([^<]*)</text>", page)))) <= {
        *names.split()
    }
    assert "53 行数据分为 3 类" in page
    assert ">收入</text>" in page


def test_the_users_matplotlib_settings_neither_matter_nor_change():
    found = findings_of(*blobs(1, 2), history=None)
    with mpl.rc_context({"text.usetex": True, "font.size": 30, "axes.facecolor": "black"}):
        styled = render(found)
        assert (mpl.rcParams["font.size"], mpl.rcParams["svg.fonttype"]) == (30, "path")
    assert styled == render(found)


def test_the_report_does_not_import_pyplot():
    code = "import sys, xpcluster.analysis.outputs.report.page; print('matplotlib.pyplot' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"


def test_a_table_on_disk_is_never_converted_whole(tmp_path):
    X = np.memmap(tmp_path / "rows", np.float16, "w+", shape=(400_000, 60))
    labels = np.repeat([1, 2], 200_000)
    X[:, 0], X[200_000:, 7] = np.arange(len(X)) % 7, 60_000  # Sums of these overflow float16.
    found = findings_of(X, labels, history=None)
    tracemalloc.start()
    page = render(found)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes
    assert len(page) < 300_000
    assert "x8 60,000 30,000" in words(page, "clusters")


@pytest.mark.parametrize(
    ("value", "spread", "text"),
    [
        (1234567.891, 5000, "1,234,568"),
        (-0.004321, 0.002, "−0.00432"),
        (1e-17, 1, "0"),
        (3.26, 5000, "3.3"),
        (31.230416, 0.001, "31.23042"),
        (6.02e23, 1e23, "6.02e+23"),
        (1.6e-200, 1e-200, "1.60e−200"),
    ],
)
def test_a_number_has_the_digits_that_its_spread_calls_for(value, spread, text):
    assert formatting.number(value, spread) == text


# The page under test sits in frames of two widths, with a script beside it that measures it.
MEASURE = """<!DOCTYPE html><meta charset="utf-8"><body>%s<pre id="out"></pre><script>
const meets = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
    && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 0.3 * Math.min(a.height, b.height);
onload = () => out.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(frame => {
    const page = frame.contentDocument, all = query => [...page.querySelectorAll(query)], faults = [];
    if (page.documentElement.scrollWidth > frame.clientWidth) faults.push("the page scrolls sideways");
    for (const card of all("article")) if (card.scrollWidth > card.clientWidth) faults.push("a card overflows");
    for (const svg of all("svg")) {
        const box = svg.getBoundingClientRect();
        const texts = [...svg.querySelectorAll("text")].map(text => [text.textContent, text.getBoundingClientRect()]);
        if (box.width < 280 || box.height < 150) faults.push("a figure is too small");
        texts.forEach(([text, at], index) => {
            if (at.left < box.left - 1 || at.right > box.right + 1 || at.top < box.top - 1
                || at.bottom > box.bottom + 1) faults.push("clipped: " + text);
            for (const [other, there] of texts.slice(0, index))
                if (meets(at, there) && !/^\\d+$/.test(text + other)) faults.push(`${text} covers ${other}`);
        });
    }
    return {name: frame.name, faults, figures: all("svg").length, text: page.body.textContent,
        ran: "hacked" in frame.contentWindow, tags: [...new Set(all("body *").map(node => node.localName))]};
}));
</script>"""
POLICY = '<meta http-equiv="Content-Security-Policy"[^>]*>'
HOSTILE = (
    "<script>hacked=1</script>",
    "</text><img src=/a>",
    "$\\bad{x}_1^2$ {{7*7}} %d",
    '"><svg onload=hacked=1>',
)


def awkward_pages():
    script, image, math, attribute = HOSTILE
    table = {
        "read_ids": lambda: np.array([image] * 54),
        "id_column": script,
        "sheet": attribute,
        "class_column": math,
        "classes": np.array(HOSTILE * 14)[:54],
        "notes": [Text(image, image)],
        "skipped": [Skipped(1, Text("\x00\x1b\ud800\u202e" + script, ""))],
        "ignored_columns": [Ignored(image, Text(attribute, ""))],
    }
    X, labels = blobs(3, 4)
    long = [f"{'过去十二个月的累计消费金额' * 9}{end}" for end in "甲乙"] + ["W" * 200, "a_b" * 70]
    extreme = X * [1e140, 1e-200, 0, 1e-3] + [0, 0, 7, 1.7e9]
    return {
        "hostile": customers(HOSTILE, (script, image), table, source="</title>" + script, choice=choice_of(3)),
        "long": findings_of(X, labels, long, "zh", source="名" * 200 + ".xlsx"),
        "broad": findings_of(X, labels, ["bound_and_hugged_" * 9, "ЖЮШЩжюшщ" * 9, "<=+#" * 9, "QOHNDG09" * 9]),
        "titles": findings_of(X[:, :2], labels, ["ЖЮШЩжюшщ" * 9, "QOHNDG09" * 9]),
        "extreme": findings_of(extreme, labels, history=None),
        "offset": findings_of(extreme[:, [3, 0]], labels, history=None),
        "one": findings_of(*blobs(1, 1, 12), history=None),
        "many": findings_of(*blobs(100, 1536, 2), history=None),
    }


@pytest.fixture(scope="module")
def browsed(tmp_path_factory):
    """What Chromium measured in each frame, and the paths that it asked for."""
    if CHROMIUM is None:
        pytest.skip("Chromium is not on the PATH")
    pages = {f"/{name}": render(found) for name, found in awkward_pages().items()}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("matplotlib.font_manager.get_font_names", list)
        pages["/fontless"] = render(awkward_pages()["long"])
    # Without its policy too: escaping alone must be enough.
    pages["/bare"] = re.sub(POLICY, "", pages["/hostile"])
    # Whatever fonts this machine has: in the widest that Linux may fall back on, which matplotlib carries.
    font = base64.b64encode(Path(mpl.get_data_path(), "fonts/ttf/DejaVuSans-Bold.ttf").read_bytes()).decode()
    style = f"<style>@font-face {{font-family: wide; src: url(data:font/ttf;base64,{font})}} svg {{font-family: wide}}"
    for name in ("hostile", "long", "broad", "titles", "extreme", "offset", "many"):
        pages[f"/wide-{name}"] = re.sub(POLICY, style + "</style>", pages[f"/{name}"])
    pages["/tampered"] = pages["/one"].replace("<main>", "<main><script>hacked=1</script><img src=/a>")
    frames = [f'<iframe name="{path}" src="{path}" width={width}></iframe>' for path in pages for width in (360, 1100)]
    pages["/"], asked = MEASURE % "".join(frames), set()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.add(self.path)
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(pages.get(self.path, "").encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
        flags += " disable-sync dump-dom" + " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
        command = [CHROMIUM, *(f"--{flag}" for flag in flags.split())]
        command += [f"--user-data-dir={tmp_path_factory.mktemp('profile')}", f"http://127.0.0.1:{server.server_port}/"]
        try:
            done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
        finally:
            server.shutdown()
    measured = json.loads(html.unescape(re.search('<pre id="out">(.*?)</pre>', done.stdout, re.DOTALL)[1]))
    assert len(measured) == len(frames)
    return measured, asked - {*pages, "/favicon.ico"}


def test_in_a_browser_nothing_runs_and_nothing_is_fetched(browsed):
    frames, fetched = browsed
    assert not fetched
    assert [frame["name"] for frame in frames if frame["ran"]] == []


def test_in_a_browser_hostile_cells_stay_text(browsed):
    frame = next(frame for frame in browsed[0] if frame["name"] == "/bare")
    assert [text for text in HOSTILE if text not in frame["text"]] == []
    assert not {"script", "img"} & {*frame["tags"]}
    assert frame["figures"] == 6
    assert not {*"\x00\x1b\u202e\ufffd"} & {*frame["text"]}


def test_in_a_browser_figures_have_size_and_nothing_overflows(browsed):
    assert all(frame["figures"] for frame in browsed[0])
    assert [(frame["name"], frame["faults"]) for frame in browsed[0] if frame["faults"]] == []


def test_a_small_table_s_members_are_named_from_the_nearest_as_text():
    X, labels = np.array([[0.0], [4], [5], [50], [51], [55]]), np.repeat([1, 2], 3)
    ids = np.array(["far", "<b>mid", "near", "", "甘肃", "青海"])
    page = render(findings_of(X, labels, table={"read_ids": lambda: ids}))
    assert re.findall("Members: (.*)</p>", page) == ["&lt;b&gt;mid, near, far", "甘肃, 青海"]
    assert "Members" not in render(findings_of(*blobs(3, 1, size=40)))

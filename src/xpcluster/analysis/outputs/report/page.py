"""Make `report.html`: one file that fetches nothing and runs nothing."""

from functools import partial

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from xpcluster import __version__
from xpcluster._utils.text import Text
from xpcluster.analysis.findings import Findings
from xpcluster.analysis.outputs.cautions import cautions
from xpcluster.analysis.outputs.report import cards, details, figures, overview
from xpcluster.analysis.outputs.report.formatting import name, number, overall_of, percent, rows, score, value_of
from xpcluster.plot import colors
from xpcluster.plot._plot_data import cluster_title
from xpcluster.plot._typography import printable


def render(findings: Findings) -> str:
    """Return the whole page, in the findings' language."""

    def shown(value: object) -> object:
        """Return a value in the page's language and without control characters. Jinja then escapes it."""
        if isinstance(value, Text):
            value = value.to(findings.language)
        return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value

    environment = Environment(
        loader=PackageLoader("xpcluster.analysis.outputs.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(name=name, number=number, percent=percent, rows=rows, score=score, count="{:,}".format)
    return environment.get_template("page.html").render(
        t=lambda en, zh: Text(en, zh).to(findings.language),
        value_of=partial(value_of, findings),
        overall_of=partial(overall_of, findings),
        cluster_title=cluster_title,
        version=__version__,
        findings=findings,
        table=findings.table,
        colors=colors(findings.k),
        title=overview.title(findings),
        reasons=list(overview.reasons(findings)),
        strength=overview.strength(findings),
        stability=overview.stability(findings),
        omissions=list(overview.omissions(findings)),
        cautions=list(cautions(findings)),
        cards=cards.cluster_cards(findings),
        members=partial(cards.members, findings),
        outliers=list(details.farthest_outliers(findings)),
        figures=figures.draw_figures(findings) if findings.n_clustered else None,
        center_columns=details.center_columns(findings),
        overlaps=findings.comparison and details.overlaps(findings, findings.comparison).tolist(),
        classes=details.class_counts(findings),
    )

"""Make `report.html`: one file that fetches nothing and runs nothing."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from xpcluster import __version__
from xpcluster._utils.text import Text
from xpcluster.analysis.findings import Findings
from xpcluster.analysis.outputs.report import cards, details, figures, formatting, overview
from xpcluster.plot import colors
from xpcluster.plot._plot_data import cluster_title
from xpcluster.plot._typography import printable


def render(findings: Findings) -> str:
    """Return the whole page, in the findings' language."""

    def shown(value: object) -> object:
        """Every value passes through here on its way to being escaped."""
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
    environment.filters.update(
        name=formatting.name,
        rows=formatting.rows,
        percent=formatting.percent,
        score=formatting.score,
        count="{:,}".format,
    )
    return environment.get_template("page.html").render(
        t=lambda en, zh: Text(en, zh).to(findings.language),
        cluster_title=cluster_title,
        version=__version__,
        findings=findings,
        table=findings.table,
        colors=colors(findings.k),
        title=overview.title(findings),
        reasons=list(overview.reasons(findings)),
        strength=overview.strength(findings),
        omissions=list(overview.omissions(findings)),
        cautions=list(overview.cautions(findings)),
        clusters=cards.cluster_cards(findings),
        outliers=cards.outliers(findings),
        outlier_count=len(findings.outliers),
        report_figures=list(figures.report_figures(findings)),
        centers=details.centers(findings),
        criteria=findings.choice and details.criteria(findings.choice),
        overlaps=findings.comparison and details.overlaps(findings, findings.comparison),
        cross=details.cross_table(findings),
    )

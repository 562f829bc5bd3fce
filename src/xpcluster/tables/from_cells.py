"""Make a `Table` from the cells of a text file, a spreadsheet or a Parquet file."""

import numpy as np

from xpcluster._utils.arrays import HostArray, row_slices
from xpcluster._utils.text import Refusal, Text, language_of
from xpcluster.tables.cells.cell_block import CellBlock, CellSource
from xpcluster.tables.columns.column_selection import Selection, select_columns
from xpcluster.tables.columns.feature_matrix import (
    FeatureMatrix,
    missing_cells,
    read_matrix,
    refuse_ambiguous,
    with_text_features,
)
from xpcluster.tables.columns.missing import fill_values, incomplete_rows, require_rows
from xpcluster.tables.columns.role_rules import Role
from xpcluster.tables.columns.roles import Roles, find_roles
from xpcluster.tables.layout.header_search import Layout, find_layout
from xpcluster.tables.layout.records import Records, find_records
from xpcluster.tables.original import OriginalCells
from xpcluster.tables.read_options import ReadOptions
from xpcluster.tables.table import Skipped, Table

DECIMAL_COMMAS = Text("Numbers have decimal commas.", "数字以逗号作小数点。")


def table_from_cells(source: CellSource, options: ReadOptions) -> Table:
    """Return the table in a source's cells. A refusal carries the language of the header."""
    if source.frame is None:
        layout = find_layout(source.head, options.header)
    else:
        layout = Layout([name.strip() for name in source.frame.columns], None, 0, [], [], 0)
    try:
        return _assemble(source, options, layout)
    except Refusal as refusal:
        raise Refusal(*refusal.text, language_of(*layout.labels)) from refusal.__cause__


def _assemble(source: CellSource, options: ReadOptions, layout: Layout) -> Table:
    block, selection, roles, matrix, records = _read_records(source, options, layout)
    if not selection.features:
        require_rows(int(records.mask.sum()), 1, [])
    selection.require_features()
    values, levels = with_text_features(matrix.values, block, selection, records.mask)
    usable = records.mask.copy()
    usable[list(records.skipped)] = False
    _refuse_text_features(values, usable, selection, roles)

    fills = fill_values(options.fill, selection, (column[usable] for column in values.T))
    searched = np.arange(len(values)) if levels else matrix.incomplete  # A text feature may be missing in any row.
    rows, places = missing_cells(values, searched[usable[searched]])
    values[rows, places] = fills[places]
    reasons = records.skipped | incomplete_rows(rows, places, fills, options.fill == "keep", selection, block.cells)
    usable[list(reasons)] = False
    skipped = {at: Skipped(int(block.rows[at]), reasons[at]) for at in sorted(reasons)}
    require_rows(int(usable.sum()), options.least_rows, [skipped[at] for at in skipped if records.mask[at]])

    numbers = [j for j in range(block.width) if roles.numeric[j] and roles.roles[j] not in (Role.CODE, Role.CONTACT)]
    marks = {j: roles.marks.columns[j] for j in numbers}
    commas = matrix.commas or (roles.marks.file == "," and not source.typed)
    shape = selection.names, int(block.rows[-1]), layout.header_row
    return Table(
        **selection.table_fields(block.cells, np.flatnonzero(usable), fills),
        X=_keep_rows(values, usable),
        row_numbers=block.rows[usable],
        levels=levels,
        percents=[selection.names[j] for j in matrix.percents],
        filled=int(usable[rows].sum()),
        skipped=list(skipped.values()),
        notes=[*source.notes, *layout.notes, *([DECIMAL_COMMAS] if commas else [])],
        sheet=source.sheet,
        language=language_of(*layout.labels),
        original=OriginalCells(*shape, source, block, records.mask, layout.after, marks),
    )


def _read_records(
    source: CellSource, options: ReadOptions, layout: Layout
) -> tuple[CellBlock, Selection, Roles, FeatureMatrix, Records]:
    """Read all rows below the header, and decide what each column and each row is.

    The columns are classified up to three times: from the first rows, from all rows, and from the records alone.
    """
    default_mark = "." if language_of(*layout.labels) == "zh" else source.mark
    head = source.head.take(np.flatnonzero(source.head.rows > layout.after))
    if not len(head):
        raise Refusal("the table has a header but no rows of data", "表格只有表头，没有数据行")
    first = next((j for j in range(head.width) if any(layout.labels[j : j + 1]) or head.text(j).count()), 0)

    def classify_columns(block: CellBlock, rows: HostArray) -> tuple[Selection, Roles]:
        labels = layout.labels + [""] * (block.width - len(layout.labels))
        roles = find_roles(block, rows, labels, options.decimal, default_mark, blanks_are_zero=options.fill == 0)
        textual = {j for j in range(block.width) if options.text and not roles.numeric[j]}
        return select_columns(options, labels, roles.roles, roles.id, textual, first), roles

    selection, roles = classify_columns(head, np.arange(len(head)))
    mark, marks = roles.marks
    plain = [j for j in selection.numeric_features if roles.plain[j] and marks[j] == mark]
    block = source.body(layout.after, plain, mark)
    default_mark = mark or default_mark
    if len(block) != len(head) or block.width != head.width:
        selection, roles = classify_columns(block, np.arange(len(block)))
    matrix = read_matrix(block, selection.numeric_features, selection.names, roles.marks.columns)
    records = find_records(source, block, matrix, selection.numeric_features, roles, layout)
    if records.mask.any() and not records.mask.all():
        # A total makes a constant column vary, and a row counter end on a word.
        before = selection.numeric_features, roles.marks
        selection, roles = classify_columns(block, np.flatnonzero(records.mask))
        if before != (selection.numeric_features, roles.marks):
            matrix = read_matrix(block, selection.numeric_features, selection.names, roles.marks.columns)
    refuse_ambiguous(matrix, block, selection.names, records.mask)
    return block, selection, roles, matrix, records


def _refuse_text_features(values: HostArray, rows: HostArray, selection: Selection, roles: Roles) -> None:
    """Refuse a column of text that was chosen as a numeric feature, and has no number in any of the `rows`."""
    for j, column in zip(selection.features, values.T, strict=True):
        is_text = j not in selection.text_features and not roles.numeric[j] and roles.roles[j] != Role.EMPTY
        if is_text and rows.any() and np.isnan(column[rows]).all():
            name = selection.names[j]
            raise Refusal(
                f'column "{name}" holds no numbers; leave it out, or use --metric gower if it holds categories',
                f"列“{name}”中没有数值；请去掉这一列，若它是类别，可用 --metric gower",
            )


def _keep_rows(values: HostArray, keep: HostArray) -> HostArray:
    """Return the kept rows. They move to the front in place, as a copy would double the memory."""
    end = 0
    for at in () if keep.all() else row_slices(*values.shape):
        kept = values[at].compress(keep[at], axis=0)
        values[end : end + len(kept)] = kept
        end += len(kept)
    return values[: np.count_nonzero(keep)]

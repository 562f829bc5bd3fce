"""Tables as people save them.

A source (`delimited`, `workbooks`, `parquet`) gives cells. `layout` finds the header in the first rows, `roles` says
what each column is, `records` which rows are no records, and `assembly` puts the numbers that remain into a `Table`.
Arrays have no layout, and go through `arrays` instead.
"""

from xpcluster.tables.reading import read_table
from xpcluster.tables.table import Table

__all__ = ["Table", "read_table"]

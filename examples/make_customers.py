"""Write customers.xlsx: made-up customers, with the untidiness of a real workbook."""

from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import xlsxwriter

# For each kind of customer: how many, and their usual spend, orders, days since the last one, and discount.
KINDS = [(72, 1400, 5, 150, 4), (58, 3100, 34, 16, 18), (44, 9800, 9, 45, 3), (24, 15_500, 46, 8, 8)]
HEADERS = ["Customer ID", "City", "Joined", "Yearly spend", "Orders", "Days since last order", "Discount"]

rng = np.random.default_rng(7)
values = np.concatenate([rng.normal(usual, 0.13 * np.add(usual, [900, 5, 15, 4]), (n, 4)) for n, *usual in KINDS])
values = np.concatenate([values, [[310_000, 33, 15, 17], [1500, 6, 9999, 5]]])  # Two slips of the keyboard.
values = np.maximum(rng.permutation(values), 1).round()

with xlsxwriter.Workbook(Path(__file__).with_name("customers.xlsx")) as book:
    book.set_properties({"created": datetime(2027, 1, 1)})
    sheet, bold = book.add_worksheet("Customers"), book.add_format({"bold": True})
    sheet.set_column(0, 6, 20)
    sheet.merge_range(0, 0, 0, 6, "Customers of a made-up shop, 2026", bold)
    sheet.write_row(2, 0, HEADERS, bold)
    day = book.add_format({"num_format": "yyyy-mm-dd"})
    for i, (spend, orders, days, discount) in enumerate(values):
        sheet.write_row(3 + i, 0, [f"{7 * i + 3:05}", rng.choice(["Chengdu", "Leeds", "Lyon", "Suzhou"])])
        sheet.write_datetime(3 + i, 2, date(2020, 1, 1) + timedelta(int(rng.integers(2000))), day)
        sheet.write_row(3 + i, 3, [spend, orders, "n/a" if i == 40 else days, f"{discount:.0f}%"])
    sheet.write_row(3 + len(values), 0, ["Total", None, None, *values[:, :2].sum(axis=0)], bold)

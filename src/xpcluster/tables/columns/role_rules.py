"""The rules that give one column its role, from its name and a sample of its cells."""

import re
from enum import Enum

import numpy as np

from xpcluster._utils.arrays import HostArray
from xpcluster._utils.text import Text
from xpcluster.tables.cells import words

MOSTLY = 0.9  # A few repeated or missing IDs, or gaps in a counter, are usual.
MIN_COUNTER_ROWS = 8  # Fewer values may be 1, 2, 3, … or all different by chance.
MIN_SHUFFLED_ROWS = 20  # The same for 1 to n in any order.
LONG_DIGITS = 10  # Phone and account numbers; measurements this long seldom all have one length.
PHONE_DIGITS = 7
MAX_CLASSES = 100
SHEET_DAYS = (25_569, 54_789)  # 1970 to 2050, as spreadsheets count them,
UNIX_SECONDS = 3e8  # and since 1980, as computers do.
MAX_NAME_LETTERS = 50  # Letters, on average; a UUID has 36. Longer texts are prose.
NUMERIC_SHARE = 0.6  # Of a column's entries; the rest are taken for typing errors.


class Role(Enum):
    """What a column holds. The value says why such a column is not a feature."""

    NUMBER = Text("not among the chosen columns", "不在所选的列中")
    EMPTY = Text("empty", "整列为空")
    SPARSE = Text("mostly empty", "大部分为空")
    CONSTANT = Text("the same in every row", "所有行的值都相同")
    DATE = Text("dates or times", "日期或时间")
    CODE = Text("IDs or codes, not measurements", "编号或代码，不是测量值")
    COUNTER = Text("counts the rows", "行的序号")
    CONTACT = Text("phone numbers or postcodes", "电话号码或邮政编码")
    CLASS = Text("class labels (--classes scores against them)", "类别标签（可用 --classes 与聚类结果对照）")
    RESULT = Text("a result of an earlier run", "上一次聚类的结果")
    BOOLEAN = Text("yes or no (--metric gower uses it)", "是/否（用 --metric gower 可纳入）")
    CATEGORY = Text("text (--metric gower uses it)", "文本（用 --metric gower 可纳入）")
    NAME = Text("text that differs in nearly every row", "几乎每行都不同的文本")
    FREE_TEXT = Text("free text", "自由文本")
    MIXED = Text("numbers mixed with much text", "数字中混有大量文本")


def text_role(name: str, texts: list[str], dates: int, numbers: int, height: int) -> Role:
    """Return the role of a column of text. Of its `texts`, so many are `dates` and so many `numbers`."""
    levels = set(texts)
    if not texts:
        return Role.EMPTY
    if 2 * dates > len(texts):
        return Role.DATE
    if {text.lower() for text in levels} <= {*words.YES, *words.NO}:
        return Role.BOOLEAN
    varied = len(levels) >= MOSTLY * len(texts) and height > 1
    if words.CONTACT_NAME.search(name) or (varied and words.PHONE_NAME.search(name)):
        return Role.CONTACT
    if words.ID_NAME.search(name) and (2 * len(levels) > len(texts) or len(levels) > MAX_CLASSES):
        return Role.CODE
    if words.REMARK_NAME.search(name) or sum(map(len, texts)) > MAX_NAME_LETTERS * len(texts):
        return Role.FREE_TEXT
    if numbers > (1 - NUMERIC_SHARE) / 2 * len(texts) and 2 * len(levels) > len(texts):
        return Role.MIXED
    many = 2 * len(levels) > len(texts) >= MIN_SHUFFLED_ROWS
    return Role.NAME if varied or many else Role.CATEGORY


def number_role(name: str, values: HostArray, texts: list[str], distinct: int, leading: bool) -> Role:
    """Return the role of a column of numbers. `texts` are those as typed, or ""; `leading` if it is the first."""
    if not np.isfinite(values).all():
        return Role.NUMBER
    low, high = values.min(), values.max()
    if words.SURE_DATE_NAME.search(name):
        return Role.DATE
    if words.DATE_NAME.search(name) and ((SHEET_DAYS[0] <= low and high <= SHEET_DAYS[1]) or low >= UNIX_SECONDS):
        return Role.DATE
    if (values % 1).any() or low < -1:  # -1 is the class of noise.
        return Role.NUMBER
    varied = distinct >= MOSTLY * len(values)
    if words.CLASS_NAME.fullmatch(name) and distinct <= min(MAX_CLASSES, max(MIN_COUNTER_ROWS - 1, len(values) // 2)):
        return Role.CLASS
    if words.CONTACT_NAME.search(name) or (words.PHONE_NAME.search(name) and low >= 10 ** (PHONE_DIGITS - 1)):
        return Role.NUMBER if words.AMOUNT_NAME.search(name) else Role.CONTACT
    if words.COUNTER_NAME.fullmatch(name):
        return Role.COUNTER
    # "lines of code" is a count. So is "home nr" if its values repeat and include 0, which numbers nothing.
    counted = re.search(r"\b(of|per) ", name) or (low == 0 and not varied and re.search(" (no|nr|#)$", name))
    if words.ID_NAME.search(name) and not counted:
        return Role.CODE
    if _are_dates(name, values):
        return Role.DATE
    if _are_padded(texts, varied):
        return Role.CODE
    if words.AMOUNT_NAME.search(name):
        return Role.NUMBER
    if _is_counter(values, distinct, leading):
        return Role.COUNTER
    if varied and words.may_name_id(name) and (leading or (distinct >= MIN_COUNTER_ROWS and name != "no")):
        return Role.CODE
    one_length = low >= 10 ** (LONG_DIGITS - 1) and len(f"{low:.0f}") == len(f"{high:.0f}")
    rounded = 2 * np.count_nonzero(values % 100 == 0) > len(values) and high < 2**53
    typed_out = high < 2**53 or not any("e" in text.lower() for text in texts)
    return Role.CODE if one_length and typed_out and not rounded else Role.NUMBER


def are_serials(others: set[str], values: HostArray) -> bool:
    """Return whether the texts among whole numbers are IDs, such as A17 among 1017, and too many for typos."""
    many = len(others) > max(2, (1 - MOSTLY) * len(values))
    return many and not (values % 1).any() and all(re.fullmatch(r"[A-Z]+-?\d+|\d+-?[A-Z]+", text) for text in others)


def _are_dates(name: str, values: HostArray) -> bool:
    """Return whether numbers are dates: 20260131 under any name, and 202601 or 2026 under a date's name."""

    def within(part: HostArray, low: int, high: int) -> bool:
        return bool(low <= part.min() and part.max() <= high)

    def months(part: HostArray) -> bool:
        return within(part // 100, 1900, 2100) and within(part % 100, 1, 12)

    if months(values // 100) and within(values % 100, 1, 31):
        return True
    if words.YEAR_NAME.fullmatch(name):
        return within(values, 1000, 2200)
    if words.MONTH_NAME.fullmatch(name) and within(values, 1, 12):
        return True
    return bool(words.DATE_NAME.search(name)) and months(values)


def _are_padded(texts: list[str], varied: bool) -> bool:
    """Return whether leading zeros fill the numbers to one length, as in 007. One 05 among ages does not."""
    padded = sum(text[:1] == "0" and bool(re.fullmatch("0[0-9]+", text)) for text in texts)
    lengths = set(map(len, texts)) if padded else set()
    return 2 * padded > len(texts) or (len(lengths) == 1 and (min(lengths) > 3 or (varied and padded > 1)))


def _is_counter(values: HostArray, distinct: int, leading: bool) -> bool:
    """Return whether whole numbers count the rows: in order, with some rows deleted, or shuffled."""
    if distinct < MIN_COUNTER_ROWS or not (leading or values.min() in (0, 1)):
        return False
    # Only the top of a sample has adjacent rows.
    steps = np.diff(values[: 5 * MIN_COUNTER_ROWS])
    in_order = np.mean(steps == 1) >= MOSTLY - 1 / len(steps) and distinct >= MOSTLY * len(values)
    thinned = len(values) >= MIN_SHUFFLED_ROWS and (np.diff(values) > 0).all() and np.mean(steps == 1) > 0.5
    shuffled = MIN_SHUFFLED_ROWS <= len(values) == distinct == np.ptp(values) + 1
    return bool(in_order or thinned or shuffled)

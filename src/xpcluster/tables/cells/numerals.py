"""Parse numbers as people type them: ¥1,200, 1.234,5 €, 1.5万, 12%, (300), 70 kg.

Each text is read twice, with a decimal point and with a decimal comma. A text that only one reading accepts shows which
mark the file uses; one that both accept with different values, such as 1,234, depends on that.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from xpcluster._utils.arrays import HostArray

# Each unit with its other spellings. Only known units count, or seat 12A and shop 3号店 would be numbers.
MONEY = ["¥ 元 块 RMB CNY 人民币", "$ US$ USD 美元", "£ GBP", "€ EUR Euro 欧元", "CHF Fr.", "HK$ HKD 港元", "₹", "₩"]
MONEY += ["A$ AU$ AUD", "C$ CA$ CAD", "S$ SGD", "NT$ TWD", "R$ BRL", "JPY 円 日元", "kr kr. SEK NOK DKK", "zł PLN", "₽"]
MEASURES = [
    "kg 千克 公斤",
    "g 克",
    "t 吨",
    "km 千米 公里",
    "m 米",
    "cm 厘米",
    "mm 毫米",
    "m2 平米 平方米 qm",
    "ml 毫升",
]
MEASURES += ["l L 升", "h hr hrs hours hour Std. 小时", "min mins 分钟", "s sec 秒", "d day days Tage 天", "°C 摄氏度"]
MEASURES += ["yr yrs year years Jahre 年 岁", "month months Monate 个月", "lb lbs", "pcs Stk. Stück", "kW 千瓦", "° 度"]
SYMBOLS = (
    "mg μg μm nm ms oz ft in mi mph km/h m/s mm/s m3 cm2 cm3 °F Pa hPa kPa MPa bar psi mmHg V mV kV mA W kWh "
    "Hz kHz MHz rpm bpm dB ppm kcal kJ Nm KB MB GB TB mg/L g/L mmol/L mg/dL μg/m3 g/cm3 kg/m3 ‰ "
    "斤 亩 个 件 次 人 台 笔 单 分 家 户 辆 人次 套 箱 张 份 条 只 头 公顷 周 ha pts points Punkte units T€ TEUR "
    "元/月 元/年 元/天 元/人 元/件 元/斤 元/吨 元/kg 元/m2 元/平米 元/平方米 次/月 次/周 次/分 "
    "€/m2 EUR/m2 €/h €/kg /mo /yr"
)
UNITS = ["", "%", *MONEY, *MEASURES, *SYMBOLS.split()]
PERCENT = 1
CURRENCIES = range(2, 2 + len(MONEY))
POINT_CURRENCIES = range(2, 5)  # Yuan, dollars and pounds are written with a decimal point.
POWERS = {"万亿": 12, "千万": 7, "百万": 6, "亿": 8, "億": 8, "万": 4, "萬": 4, "w": 4, "千": 3, "k": 3, "K": 3, "M": 6}
POWERS |= {"Tsd.": 3, "Tsd": 3, "Mio.": 6, "Mio": 6, "million": 6, "Mrd.": 9, "Mrd": 9, "bn": 9, "billion": 9}

_CODES = {word: code for code, words in enumerate(UNITS) for word in words.split()}
_CODES = {
    case(word): code for word, code in _CODES.items() if len(word) > 1 for case in (str.upper, str.title)
} | _CODES


def _any_of(words: list[str]) -> str:
    return "|".join(pl.escape_regex(word) for word in words)


_NUMERAL = (
    rf"^'?(?<before>[-+( ]*)(?<money>{_any_of(' '.join(MONEY).split())})?(?<between>[-+( ]*)"
    r"(?<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?)[.,]?(?:[eE](?<exponent>[-+]?[0-9]{1,3}))? *"
    rf"(?<power>{_any_of(list(POWERS))})?? *(?<early>\))? *(?<unit>{_any_of(list(_CODES))})? *(?<after>[-)])?$"
)
_ONE_GROUP = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"
# Only a currency has letters before its digits, so C1047 and "shop 3" need no closer look.
_MAY_BE_NUMERAL = (
    rf"^[^A-Za-z]*\d|(?:[$]|{_any_of([word for word in ' '.join(MONEY).split() if word[0].isalpha()])}).*\d"
)


class ParsedNumbers(NamedTuple):
    point: HostArray  # NaN where the text is no number with that mark.
    comma: HostArray
    unit: HostArray  # A position in UNITS.
    power: HostArray  # Of ten, from 万 and the like. The values include it.


def unparsed(shape: int | tuple[int, ...]) -> ParsedNumbers:
    return ParsedNumbers(
        np.full(shape, np.nan), np.full(shape, np.nan), np.zeros(shape, np.uint8), np.zeros(shape, np.int8)
    )


def parse_numbers(texts: pl.Series) -> ParsedNumbers:
    """Parse each text with both decimal marks. Plain numbers are only cast, since the pattern is far slower."""
    text = pl.col("text")
    plain, dotted = text.cast(pl.Float64, strict=False), text.str.contains(".", literal=True)
    ungrouped = text.str.replace(".", "", literal=True).cast(pl.Float64, strict=False)
    quick = pl.DataFrame({"text": texts}).select(
        point=plain,
        comma=pl.when(~dotted).then(plain).when(text.str.contains(_ONE_GROUP)).then(ungrouped),
        formatted=(plain.is_null() & text.str.contains(_MAY_BE_NUMERAL)).fill_null(False),
    )
    parsed = unparsed(len(texts))
    parsed.point[:], parsed.comma[:] = quick["point"].to_numpy(), quick["comma"].to_numpy()
    if len(formatted := np.flatnonzero(quick["formatted"].to_numpy())):
        for whole, part in zip(parsed, _parse_formatted(texts.gather(formatted)), strict=True):
            whole[formatted] = part.to_numpy()
    return parsed


def _parse_formatted(texts: pl.Series) -> pl.DataFrame:
    tidy = (
        pl.col("text")
        .str.replace_all(r"[0-9][¹²³⁰-⁹]|[①-⓿]", "?")  # Normalising would turn 10² into 102.
        .str.normalize("NFKC")
        .str.replace_many(["−", "–", "\u2019", "\u200b", "\u200e", "\ufeff"], ["-", "-", "'", "", "", ""])
        .str.strip_chars()
        .str.replace(r",-+( ?€)?$", ",00$1")  # 120,- is a round price.
        .str.replace(r"([$£€].*[0-9]) ?(?:m|mn|MM)$", "${1}M")  # After a currency, m is no metre,
        .str.replace(r"([$£€].*[0-9]) ?[bB]$", "${1}bn")  # and B no seat.
    )
    parts = pl.DataFrame({"text": texts}).select(tidy.str.extract_groups(_NUMERAL)).unnest("text")
    signs = pl.concat_str("before", "between", "early", "after", ignore_nulls=True).str.replace_all(" ", "")
    parts = parts.with_columns(
        sign=signs.replace_strict({"": "", "+": "", "-": "-", "()": "-"}, default=None, return_dtype=pl.String),
        power=pl.col("power").replace_strict(POWERS, default=0, return_dtype=pl.Int16),
        unit=pl.coalesce("money", "unit").replace_strict(_CODES, default=0, return_dtype=pl.UInt8),
    )
    return parts.select(point=_value(".", ","), comma=_value(",", "."), unit="unit", power="power")


def _value(mark: str, other: str) -> pl.Expr:
    groups = "|".join(f"(?:[{between}][0-9]{{3}})+" for between in (other, " ", "'"))
    lakhs = "|(?:,[0-9]{2})+,[0-9]{3}" if other == "," else ""
    fits = pl.col("digits").str.contains(f"^(?:[0-9]*|[1-9][0-9]{{0,2}}(?:{groups}{lakhs}))(?:[{mark}][0-9]+)?$")
    digits = pl.col("digits").str.replace_many([other, " ", "'", mark], ["", "", "", "."])
    # The power joins the exponent, because 8.05 * 10_000 is not 80_500 in floating point.
    exponent = pl.col("exponent").cast(pl.Int16).fill_null(0) + pl.col("power")
    return pl.when(fits).then(pl.concat_str("sign", digits, pl.lit("e"), exponent).cast(pl.Float64, strict=False))

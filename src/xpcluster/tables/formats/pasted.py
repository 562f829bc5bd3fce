"""Read a matrix that was pasted from MATLAB or Python: data = [1 2; 3 4];"""

import re

from xpcluster._utils.text import Refusal
from xpcluster.tables.read_options import listing

_NUMBER = r"(?:[-+]?\.?\d|[-+]?(?i:nan|inf))"
OPENING = re.compile(rf"^[ \t]*(?:(\w+)[ \t]*=[ \t]*)?(?:[\w.]+\()?\[(?=[\s\[]{{0,999}}(?:\.\.\.\s*)?{_NUMBER})", re.M)
COMMENT = re.compile(r"[%#][^\n]*")


def is_pasted(start: str) -> bool:
    """Return whether a matrix opens before any line that looks like a table's."""
    code = COMMENT.sub("", start)
    found = OPENING.search(code)
    if found is None:
        return False
    before = code[: found.start()].split("\n")
    is_code = all(
        re.fullmatch(r"(```.*|import .*|cl(c|ear|ose)\b.*|.*[=;].*|[^,\t\d]*)", line.strip()) for line in before
    )
    # "[1] Smith,3,4" begins a table's row.
    return is_code and not re.match(r"[^\[\]\n]*\][ \t]*[^\s;,)'\[\]]", code[found.end() :])


def as_lines(text: str, variable: str | None) -> list[str]:
    """Return the matrix as lines with tabs between cells. Rows that each had a line keep its number."""
    code = COMMENT.sub("", text)
    openings = {found[1]: found for found in OPENING.finditer(code) if found[1]}
    if not openings and (bare := OPENING.search(code)):
        openings = {"ans": bare}
    if (variable is None and len(openings) > 1) or (variable is not None and variable not in openings):
        raise choose_variable(list(openings))
    opening = openings[variable or next(iter(openings))]
    line = code.count("\n", 0, opening.end()) + 1
    rows: list[tuple[int, list[str]]] = [(line, [])]
    depth = 1
    for found in re.finditer(r"\.\.\.[^\n]*\n|[\[\];\n]|(?:[^\s,;\[\].]|\.(?!\.\.))+", code[opening.end() :]):
        token = found[0]
        line += token.endswith("\n")
        depth += (token == "[") - (token == "]")
        if depth == 0:
            break
        if token in ("]", ";") or (token == "\n" and depth == 1):
            rows.append((line, []))
        elif token != "[" and not token.endswith("\n"):
            rows[-1] = rows[-1] if rows[-1][1] else (line, [])
            rows[-1][1].append(token)
    else:
        raise Refusal("the matrix has no closing ]; it may be cut short", "矩阵缺少右方括号 ]，内容可能不完整")
    rows = [row for row in rows if row[1]]
    cells = [row for _, row in rows]
    if wrong := [place for place, row in enumerate(cells, 1) if len(row) != len(cells[0])]:
        raise Refusal(
            f"row {wrong[0]} of the matrix has {len(cells[wrong[0] - 1])} numbers, and row 1 has {len(cells[0])}",
            f"矩阵第 {wrong[0]} 行有 {len(cells[wrong[0] - 1])} 个数，而第 1 行有 {len(cells[0])} 个",
        )
    if code[opening.end() + found.end() :].startswith(("'", ".'")):
        return ["\t".join(column) for column in zip(*cells, strict=True)]
    if len(cells) == 1:
        return cells[0]  # A vector is one feature.
    placed = dict(rows)
    if len(placed) < len(rows):
        return ["\t".join(row) for row in cells]
    return ["\t".join(placed.get(number, [])) for number in range(1, rows[-1][0] + 1)]


def choose_variable(names: list[str]) -> Refusal:
    return Refusal(
        f"choose one of the file's matrices with --variable: {listing(names)}",
        f"请用 --variable 指定文件中的一个矩阵：{listing(names)}",
    )

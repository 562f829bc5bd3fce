"""Decode a text file to UTF-8."""

import codecs
import mmap
from pathlib import Path
from typing import NamedTuple, TypeAlias

import chardet

from xpcluster._utils.text import Refusal

Bytes: TypeAlias = bytes | mmap.mmap

ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp1252")
MAPPED_BYTES = 1 << 22  # A larger file is mapped: copying it would take as long as parsing it.
SAMPLE_BYTES = 1 << 17


class Decoded(NamedTuple):
    data: Bytes
    path: Path  # Of the file that `data` maps, if it is mapped.
    encoding: str = "utf-8"  # The file's own.


def decode(path: Path, encoding: str | None) -> Decoded:
    """Return a file's text as UTF-8 bytes. With no `encoding`, chardet detects it."""
    with path.open("rb") as file:
        large = path.stat().st_size > MAPPED_BYTES
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if large else file.read()
    if not encoding:
        encoding = chardet.detect(_sample(data), max_bytes=2 * SAMPLE_BYTES, include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise Refusal(
            "the file is damaged, or not a table: it is neither text nor xlsx, xls, ods, Parquet, npy or mat",
            "文件已损坏或不是表格：它既不是文本，也不是 xlsx、xls、ods、Parquet、npy 或 mat",
        )
    try:
        if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):
            return Decoded(data, path)
        return Decoded(str(data, encoding).encode(), path, encoding)
    except LookupError:
        raise Refusal(
            f'"{encoding}" (--encoding) is no known encoding', f"无法识别编码“{encoding}”（--encoding）"
        ) from None
    except UnicodeError as error:
        raise not_text(encoding) from error


def not_text(encoding: str) -> Refusal:
    return Refusal(
        f"the file is not valid {encoding} text throughout; name its encoding with --encoding, or save it as UTF-8",
        f"文件内容不全是有效的 {encoding} 文本；请用 --encoding 指定编码，或另存为 UTF-8",
    )


def _sample(data: Bytes) -> bytes:
    """Return the first lines that are not ASCII, which may be a million rows down. Lines of digits mislead chardet."""
    if b"\0" in data[:SAMPLE_BYTES]:  # UTF-16, or no text.
        return data[:SAMPLE_BYTES]
    start = next((at for at in range(0, len(data), SAMPLE_BYTES) if not data[at : at + SAMPLE_BYTES].isascii()), 0)
    start = data.rfind(b"\n", 0, start) + 1
    lines = data[start : start + 2 * SAMPLE_BYTES].splitlines(keepends=True)
    return b"".join([line for line in lines if not line.isascii()] or lines)

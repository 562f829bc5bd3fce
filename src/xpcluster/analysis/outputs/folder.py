"""Write the folder of results: all files or none, and replace only those of an earlier run."""

import gc
import hashlib
import itertools
import os
import secrets
import shutil
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from xpcluster._utils.text import Refusal

# The large ones are first, so that those which people edit are checked last, the moment before they are replaced.
OUTPUTS = ("clusters.parquet", "clusters.csv", "clusters.xlsx", "report.html", "model.json")
CHECKSUMS = ".xpcluster.sha256"  # Of the outputs as a run wrote them, in the format of `sha256sum`.


def choose_folder(out: Path | None, *inputs: Path | None) -> Path:
    """Return the folder `out` if it is safe to write there. Without `out`, name a new one after the input."""
    sources = [path for path in inputs if path]
    if out is None:
        names = (f"{sources[0].stem}_clusters{f'_{i}' if i > 1 else ''}" for i in itertools.count(1))
        return next(Path(name) for name in names if not os.path.lexists(name))
    if not next(path for path in (out, *out.absolute().parents) if os.path.lexists(path)).is_dir():
        raise Refusal(f"--out {out} must be a folder, but a file is in the way", f"--out {out} 必须是文件夹")
    with _refusing_os_errors(out):
        for path in filter(Path.exists, _outputs_in(out)):
            if any(source.exists() and path.samefile(source) for source in sources):
                raise Refusal(
                    f"the results would overwrite the input {path}; choose another --out",
                    f"结果会覆盖输入文件 {path}，请用 --out 另选文件夹",
                )
        _require_unedited(out)
    return out


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield a temporary folder to write in. If all goes well, its files are then moved into `folder`."""
    home = folder if folder.is_dir() else folder.absolute().parent
    with _refusing_os_errors(folder), _scratch_folder(home) as scratch:
        (stage := scratch / "results").mkdir()
        yield stage
        (stage / CHECKSUMS).write_bytes(b"".join(_checksum(path) + b"\n" for path in _outputs_in(stage)))
        if not folder.is_dir():
            stage.rename(folder)
            return
        _require_unedited(folder)  # Again: a file may have been saved while the run was going.
        # In this order, a kill at any point leaves the outputs of one run only, beside their own checksums.
        old = [*_outputs_in(folder), *filter(Path.is_file, [folder / CHECKSUMS])]
        new = [stage / CHECKSUMS, *_outputs_in(stage)]
        _move_all([(path, scratch / path.name) for path in old] + [(path, folder / path.name) for path in new])


def _outputs_in(folder: Path) -> list[Path]:
    return [folder / name for name in OUTPUTS if os.path.lexists(folder / name)]


def _checksum(path: Path) -> bytes:
    """Return the file's line in `CHECKSUMS`."""
    with path.open("rb") as file:
        return f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {path.name}".encode()


def _require_unedited(folder: Path) -> None:
    """Refuse a folder unless each file with an output's name is, byte for byte, what a run wrote."""
    outputs, record = _outputs_in(folder), folder / CHECKSUMS
    if outputs and not record.is_file():
        names = [path.name for path in outputs]
        raise Refusal(
            f"{folder} holds {', '.join(names)} but no {CHECKSUMS}, so this may be your own work, or that of "
            "an older xpcluster; move or delete what is named, or choose another --out",
            f"{folder} 中有 {'、'.join(names)}，却没有 {CHECKSUMS}，可能是您自己的文件，或由旧版 xpcluster 生成；"
            "请移走或删除上述文件，或用 --out 另选文件夹",
        )
    for path in outputs:
        if path.is_symlink() or not path.is_file() or _checksum(path) not in record.read_bytes().splitlines():
            raise Refusal(
                f"{path} has been edited, or is not from xpcluster; move it, or choose another --out",
                f"{path} 在上次运行后被修改过，或不是 xpcluster 生成的；请移走它，或用 --out 另选文件夹",
            )


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Rename each source to its target, or none: on Windows, a file that is open cannot be moved."""
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            source.rename(target)
    except BaseException:
        for source, target in reversed(begun):
            if target.exists() and not source.exists():
                target.rename(source)
        raise


@contextmanager
def _scratch_folder(home: Path) -> Iterator[Path]:
    """Yield a new folder in `home`, and remove it afterwards.

    `tempfile` is not used. On Windows its folders are for their owner alone, and so is every file moved out of one.
    Before Python 3.13 it also takes "access denied" for a clash of names, and tries two billion more.
    """
    scratch = home / f".xpcluster-{secrets.token_hex(8)}"
    try:
        scratch.mkdir(parents=True)
        yield scratch
    except BaseException as error:
        # Windows deletes no open file, and an interrupted XlsxWriter closes its own only when it is collected.
        traceback.clear_frames(error.__traceback__)
        gc.collect()
        raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def _refusing_os_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        name = Path(error.filename or "").name
        place, cause = folder / name if name in OUTPUTS else folder, error.strerror or error
        raise Refusal(
            f"cannot write to {place} ({cause}); close it if it is open, or choose another --out",
            f"无法写入 {place}（{cause}）；若它已被打开，请先关闭，或用 --out 另选文件夹",
        ) from None

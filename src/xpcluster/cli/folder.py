"""The folder of results: they appear whole or not at all, and replace nothing but an earlier run's own."""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from xpcluster._text import Refusal
from xpcluster.cli import saved

# The workbook is first: Excel locks it, and if it cannot be replaced nothing else should have been.
OUTPUTS = ("clusters.xlsx", "clusters.csv", "clusters.parquet", "report.html", "model.json")
CLOCK_SLACK = 2.0  # Seconds. FAT keeps times no finer.


@dataclass(frozen=True)
class Folder:
    path: Path

    @classmethod
    def for_run(cls, out: Path | None, *inputs: Path | None) -> "Folder":
        """`out`, if it is safe to write there, or else a new folder named after the first input."""
        sources = [path for path in inputs if path]
        if out is None:
            names = (f"{sources[0].stem}_clusters{f'_{i}' if i > 1 else ''}" for i in itertools.count(1))
            return cls(next(Path(name) for name in names if not os.path.lexists(name)))
        if not next(path for path in (out, *out.absolute().parents) if os.path.lexists(path)).is_dir():
            raise Refusal(f"--out {out} must be a folder, but a file is in the way", f"--out {out} 必须是文件夹")
        for path in filter(Path.exists, (out / name for name in OUTPUTS)):
            if any(source.exists() and path.samefile(source) for source in sources):
                raise Refusal(
                    f"the results would overwrite the input {path}; choose another --out",
                    f"结果会覆盖输入文件 {path}，请用 --out 另选文件夹",
                )
            if not _untouched(path, out / OUTPUTS[-1]):
                raise Refusal(
                    f"{path} has been edited, or is not from xpcluster; move it, or choose another --out",
                    f"{path} 在上次运行后被修改过，或不是 xpcluster 生成的；请移走它，或用 --out 另选文件夹",
                )
        return cls(out)

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """A folder to write in. If all goes well, its files then take their places."""
        home = self.path if self.path.is_dir() else self.path.absolute().parent
        try:
            home.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(prefix=".xpcluster-", dir=home) as scratch:
                (stage := Path(scratch, "results")).mkdir()  # Unlike its parent, it has the usual permissions.
                yield stage
                if home != self.path:
                    stage.rename(self.path)
                    return
                for name in OUTPUTS:
                    if (stage / name).exists():
                        (stage / name).replace(self.path / name)
                    else:
                        (self.path / name).unlink(missing_ok=True)
        except OSError as error:
            raise Refusal(
                f"cannot write to {self.path} ({error.strerror or error}); close its files, or choose another --out",
                f"无法写入 {self.path}（{error.strerror or error}）；请关闭其中的文件，或用 --out 另选文件夹",
            ) from None


def _untouched(path: Path, model: Path) -> bool:
    """Whether a file is as a run left it. The model is written last."""
    try:
        saved.load(model)
    except Refusal:
        return False
    return path.is_file() and path.stat().st_mtime <= model.stat().st_mtime + CLOCK_SLACK

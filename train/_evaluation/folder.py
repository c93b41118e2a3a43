"""The folder named by `--out`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from emotone.engine._errors import TrainingError


def check_writable(out: Path) -> None:
    """Before the hours of work, not after."""
    with _scratch(out):
        pass


def write_files(out: Path, files: Mapping[str, str | bytes]) -> None:
    """Earlier files are replaced only once all the new ones are whole."""
    with _scratch(out) as scratch:
        for name, content in files.items():
            (scratch / name).write_bytes(content.encode() if isinstance(content, str) else content)
        for name in files:
            (scratch / name).replace(out / name)


@contextmanager
def _scratch(out: Path) -> Iterator[Path]:
    try:
        out.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=out) as scratch:
            yield Path(scratch)
    except OSError as error:
        raise TrainingError(f"Could not write to {out}: {error.strerror}. Name another folder with --out.") from None

"""Finds a public corpus: in the folder given as `--data`, or else by downloading it and checking its checksum."""

import gzip
import hashlib
import shutil
import tarfile
import urllib.request
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory

from emotone.engine._errors import TrainingError


@dataclass(frozen=True)
class Source:
    folder: str
    file: str
    """One file that marks the corpus as present."""
    url: str
    sha256: str


@dataclass(frozen=True)
class Corpora:
    data: Path | None
    downloads: Path

    def locate(self, source: Source) -> Path:
        """The folder that holds a corpus. `--data` may be that folder or its parent."""
        if self.data is None:
            return self._download(source)
        for folder in (self.data / source.folder, self.data):
            if (folder / source.file).is_file():
                return folder
        raise TrainingError(
            f"{self.data} holds no {source.folder}/{source.file}. Put it there, or leave out --data to download it."
        )

    def _download(self, source: Source) -> Path:
        folder = self.downloads / source.folder
        if folder.exists():
            return folder
        self.downloads.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=self.downloads) as scratch:
            download, unpacked = Path(scratch, "download"), Path(scratch, source.folder)
            try:
                with urllib.request.urlopen(source.url, timeout=60) as response, download.open("wb") as file:
                    shutil.copyfileobj(response, file)
            except (OSError, HTTPException) as error:
                raise TrainingError(f"Could not download {source.url} ({error}). Name a copy with --data.") from None
            if hashlib.sha256(download.read_bytes()).hexdigest() != source.sha256:
                raise TrainingError(f"{source.url} does not match its checksum. Try again, or name a copy with --data.")
            if source.url.endswith(".tar.gz"):
                with tarfile.open(download) as archive:
                    # Python before 3.11.4 has no filters. The checksum has vouched for the archive all the same.
                    archive.extraction_filter = getattr(tarfile, "data_filter", None)
                    archive.extractall(scratch)
            else:
                unpacked.mkdir()
                content = download.read_bytes()
                (unpacked / source.file).write_bytes(
                    gzip.decompress(content) if source.url.endswith(".gz") else content
                )
            if not folder.exists():  # Another process may have finished first.
                unpacked.rename(folder)
        return folder

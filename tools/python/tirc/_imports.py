"""Finds the files that a source imports, where the command line would."""

import os
from collections.abc import Sequence
from pathlib import Path

from ._source import Source, read_source_file


class Importer:
    """The compiler's resolver for one source. It keeps what it has read, which the cache's key must cover."""

    def __init__(self, source: Source, include_dirs: Sequence[Path]) -> None:
        self.files: dict[str, bytes] = {}
        self._source = source
        self._include_dirs = include_dirs

    def __call__(self, module: str, importer: str) -> tuple[str, bytes] | None:
        path = self._find(module, Path(importer).parent if importer in self.files else self._source.folder)
        if path is None:
            return None
        # One file keeps one name, by whichever path it is reached.
        if os.path.isfile(self._source.name) and path.samefile(self._source.name):
            return self._source.name, self._source.data
        name = next((known for known in self.files if path.samefile(known)), str(path))
        if name not in self.files:
            self.files[name] = read_source_file(path)
        return name, self.files[name]

    def _find(self, module: str, own_folder: Path | None) -> Path | None:
        # As in Python, one leading dot means the importer's own folder, and each further one the folder above.
        stem = module.lstrip(".")
        dots = len(module) - len(stem)
        folders = [] if own_folder is None else [own_folder.joinpath(*[".."] * (dots - 1))]
        for folder in folders if dots else [*folders, *self._include_dirs]:
            for extension in (".py", ".tir"):
                if os.path.isfile(path := folder / (stem.replace(".", "/") + extension)):
                    return path
        return None

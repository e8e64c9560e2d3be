"""Staged shares into a store, one transaction each, so that a source is either there whole or not at all."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from audit.core.accounts import FileOutcome, Source
from audit.ingest.keep.staging import Staged
from audit.ingest.load.account import Loaded
from audit.ingest.open.files import STDIN_NAME
from audit.store.file import StoreFile


@dataclass
class Merger:
    store: StoreFile
    replacing: bool
    leaving: Sequence[Source] = ()  # to be removed afterwards, so nothing may count on them
    outcomes: list[FileOutcome] = field(default_factory=list)
    loaded: Loaded = field(default_factory=Loaded)
    too_old: int = 0

    def __post_init__(self) -> None:
        self.held = {source.digest: source for source in self.store.sources}
        self._older = self.store.older_digests
        self._first_new_id = self._next_id = max((source.source_id for source in self.held.values()), default=-1) + 1
        for source in self.leaving:
            del self.held[source.digest]
            self.outcomes.append(FileOutcome(source.name, "removed", source.format, source.calls))

    def merge(self, staged: Staged) -> None:
        self.loaded.passed_over += staged.loaded.passed_over
        self.outcomes += [FileOutcome(name, "unchanged") for name in staged.unchanged]
        sources, staged_ids, replaced, superseded = [], [], [], []
        loses_something = False
        for source in staged.loaded.sources:
            twin = self.held.get(source.digest) or self.held.get(staged.repacks.get(source.source_id, ""))
            if twin and (twin.source_id >= self._first_new_id or not self.replacing):
                self.outcomes.append(FileOutcome(source.name, "unchanged"))
                continue
            earlier = [digest for digest in staged.extends[source.source_id] if digest in self.held]
            status = "grown" if earlier else "added"
            if twin:
                earlier, status = [*earlier, twin.digest], "replaced"
            # Another mapping may drop a label, which must then leave the file's bytes too.
            loses_something |= any(
                self.held[digest].reading != source.reading or digest in self._older for digest in earlier
            )
            replaced += [self.held.pop(digest).source_id for digest in earlier]
            staged_ids.append(source.source_id)
            self.held[source.digest] = stored = replace(source, source_id=self._next_id)
            # A table changes in place: rows are purged, or get their response later.
            if (self.replacing or source.source_id in staged.tables) and (namesakes := self._namesakes(source.name)):
                superseded += [(older, stored) for older in namesakes]
                status = "replaced" if self.replacing else "grown"
            self._next_id += 1
            sources.append(stored)
            self.outcomes.append(FileOutcome(source.name, status, source.format, source.calls))
        if sources:
            if self.replacing and (superseded or loses_something):
                self.store.ask_for_rewrite()
            kept = self.store.add(staged.file, sources, staged_ids, replaced, superseded)
            self.too_old += sum(source.calls for source in sources) - kept
            self.loaded.sources += sources
        if staged.file:
            staged.file.unlink(missing_ok=True)

    def _namesakes(self, name: str) -> list[Source]:
        """A rotated log keeps its name, so an earlier source of the same name may hold other calls."""
        older = [held for held in self.held.values() if held.name == name and held.source_id < self._first_new_id]
        return older if name != STDIN_NAME else []

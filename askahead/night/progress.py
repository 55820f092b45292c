"""Progress from inside a step, as marked lines on stdout, which every runner passes on."""

from collections.abc import Callable
from typing import Self

from askahead.common.document import Document
from askahead.records.run import Failure, Step

_MARK = "::askahead::"


class Progress(Document):
    step: Step
    fraction: float | None = None
    failure: Failure | None = None

    def announce(self) -> None:
        print(_MARK + self.model_dump_json(), flush=True)

    @classmethod
    def parse(cls, line: str) -> Self | None:
        before, mark, document = line.partition(_MARK)
        return cls.model_validate_json(document) if mark and not before.strip() else None


Watcher = Callable[[Progress], None]

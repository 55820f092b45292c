"""Notes who said the example texts that a step has put into the run's record."""

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from askahead.data.owners import users_of
from askahead.data.snapshot import Snapshot, Table
from askahead.data.speakers import Said, distinct_ids, who_said
from askahead.night.context import StepContext
from askahead.records.forgotten import NO_SHOP, Speaker
from askahead.records.quotes import examples_in, masked
from askahead.registry.attributions import Attributions
from askahead.registry.forgotten import ForgottenList

_MOST_PEOPLE = 10  # a text that more have said is nobody's own
_ANYONE = Speaker(None, None, None)


def attribute_examples(step: StepContext, snapshot: Snapshot) -> None:
    if not (texts := set(examples_in(masked(step.record, step.spec.masker)))):
        return
    found: dict[str, list[Speaker]] = {}
    if step.task.examples.schema.has_text:  # other examples show only values that users share
        table = snapshot.examples
        everyone, positions = speakers_in(table)
        said = [Said.of(table.column("text"), positions)]
        for text in texts:
            speakers = [everyone[at] for at in who_said(text, said)]
            people = {speaker.user or speaker for speaker in speakers}
            found[text] = speakers if len(people) <= _MOST_PEOPLE else [_ANYONE]
    Attributions(step.store).add(step.night.run_id, ForgottenList(step.spec).update().salt, found)


def speakers_in(table: Table) -> tuple[list[Speaker], NDArray[np.intp]]:
    """A table's distinct speakers, and the position among them of each row's."""
    shops = table.column("shop_id")
    shops = pc.if_else(table.is_logged, shops.fill_null(NO_SHOP), shops)
    ids, positions = distinct_ids([shops, users_of(table), table.column("conversation_id")])
    return [Speaker(*each) for each in ids], positions

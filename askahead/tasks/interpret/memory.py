"""The memory of an interpret model: for each version in use, the vectors of today's examples."""

from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from askahead.common.wording import counted
from askahead.data.snapshot import Rows, Table
from askahead.protocols.memory import HeldBack, Memory, MemoryInputs
from askahead.records.forgotten import Forgotten, Speaker
from askahead.scoring.scorer import in_batches
from askahead.spec.intents import IntentChanges
from askahead.spec.release import GateSettings
from askahead.tasks.interpret.inference.distinct import labelled_turns
from askahead.tasks.interpret.inference.examples import MADE_UP, SPEAKER_COLUMNS, Examples
from askahead.tasks.interpret.inference.info import INTERPRETER_FILE, InterpreterInfo
from askahead.tasks.interpret.inference.interpreter import remembered
from askahead.tasks.interpret.inputs.tables import ROWS_READ_AT_ONCE, chats_around
from askahead.tasks.interpret.refreshing import Labels, refreshed


@dataclass(frozen=True)
class InterpretMemory(Memory):
    gate: GateSettings
    changes: IntentChanges
    is_read_by_scorers = True

    def write(self, inputs: MemoryInputs, folder: Path) -> str:
        labels_for, counts = cache(partial(Labels.of, inputs.snapshot.examples, self.gate)), []
        for at, (version, bundle) in enumerate(inputs.bundles.items()):
            info = InterpreterInfo.load(bundle / INTERPRETER_FILE)
            if file := info.memory_file:
                labels = labels_for(info.reads_context)
                try:
                    examples = refreshed(version, bundle, labels, inputs, self.changes)
                except HeldBack:
                    if at == 0:
                        raise
                    continue  # one that nobody promotes must not hold up the live one for ever
                examples.save(folder / file)
                count = int((examples.keys != MADE_UP).sum())
                counts.append(f"{counted(count, 'example')} for {version}")
        return ", ".join(counts) or "no version in use reads examples"

    def erase(self, folder: Path, forgotten: Forgotten) -> bool:
        is_changed = False
        for path in folder.iterdir() if forgotten.entries else ():
            examples = Examples.load(path)
            ids = zip(*(examples.table[name].to_pylist() for name in SPEAKER_COLUMNS), strict=True)
            if any(theirs := forgotten.covers_digested([Speaker(*each) for each in ids])):
                examples.only(~np.array(theirs)).save(path)
                is_changed = True
        return is_changed

    def covers(self, folder: Path, bundle: Path) -> bool:
        file = InterpreterInfo.load(bundle / INTERPRETER_FILE).memory_file
        return not file or (folder / file).exists()

    def has_labels_of(self, folder: Path, bundle: Path, table: Table, rows: Rows) -> Rows:
        """Only an undated row can meet its own, since a dated one sees just the days before it."""
        info, found = InterpreterInfo.load(bundle / INTERPRETER_FILE), list[int]()
        if examples := remembered(info, folder):
            added = {*examples.keys[examples.is_added].tolist()}
            for some in in_batches(rows[table.undated[rows]], ROWS_READ_AT_ONCE):
                chats = chats_around(table, some)
                chats = chats if info.reads_context else chats.alone()
                turns = labelled_turns(chats.conversations)
                found += [chats.rows[turn.chat][turn.turn] for turn in turns if turn.key in added]
        return np.array(sorted(found), np.int64)

    def hold_out(self, folder: Path, table: Table, rows: Rows) -> None:
        chats = chats_around(table, rows)
        turns = labelled_turns(chats.conversations + chats.alone().conversations)
        held = [turn.key for turn in turns]
        first_day = np.sort(table.days[rows])[0]  # no date sorts last, and compares as false
        for path in folder.iterdir():
            examples = Examples.load(path)
            is_own = np.isin(examples.keys, held) & examples.is_added & np.isnat(examples.days)
            examples.only(~is_own & ~(examples.days >= first_day)).save(path)

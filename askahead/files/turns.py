"""What a table of chat turns needs beyond other tables: speakers, order and conversations."""

from askahead.data import sql
from askahead.data.intent_tree import UNK

USER_ROLES = ("user", "customer", "client", "human", "visitor", "buyer")
AGENT_ROLES = ("agent", "bot", "chatbot", "assistant", "system", "operator", "seller")

_WRITTEN_AS = {
    "role": f"""CASE WHEN role IS NULL OR lower(role) IN {USER_ROLES} THEN 'user'
                     WHEN lower(role) IN {AGENT_ROLES} THEN 'agent' ELSE role END""",
    "intent": f"""CASE WHEN lower(role) IN {AGENT_ROLES} THEN NULL
                       WHEN upper(intent) = '{UNK}' THEN '{UNK}' ELSE intent END""",
}

PROBLEMS = {
    "role": ("role NOT IN ('user', 'agent')", "Write user or agent"),
    "turn": (
        r"NOT regexp_full_match(turn, '-?\d{1,18}')",
        "Number the turns, or leave the column out to go by time or by the order in the file",
    ),
}
"""For a column, SQL that finds a bad cell, and the remedy."""


def in_our_words(rows: str) -> str:
    """One spelling for each speaker and for UNK. Only a user's turn has an intent."""
    replaced = ", ".join(f"{text} AS {column}" for column, text in _WRITTEN_AS.items())
    return f"(SELECT * REPLACE ({replaced}) FROM {rows})"


def snapshot_columns(columns: list[str]) -> list[str]:
    """A unit is what no split may cut: a conversation, or all the copies of an undated text.

    An undated conversation is known by what was said, since exports number theirs anew.
    """
    plain_text = r"lower(trim(regexp_replace(text, '[\s\p{P}]+', ' ', 'g')))"
    said, chat = _stable_hash("epoch_us(timestamp)", plain_text), "(PARTITION BY conversation_id)"
    unit = f"""CASE WHEN conversation_id IS NULL THEN {said}
                    WHEN count(timestamp) OVER {chat} > 0 THEN {_stable_hash("conversation_id")}
                    ELSE (sum({said}) OVER {chat} % {2**60})::BIGINT END"""
    return [
        *(column for column in columns if column != sql.identifier("turn")),
        "turn::BIGINT AS turn",
        "role = 'user' AS is_example",
        f"{unit} AS group_id",
        f"{_stable_hash('group_id', 'role', 'text', 'intent')} AS fingerprint",
    ]


def _stable_hash(*parts: str) -> str:
    """DuckDB's own hash may change between releases, and these are stored."""
    return f"('0x' || left(md5(concat({', chr(31), '.join(parts)})), 15))::BIGINT"

"""Finds the conversations that both the server's log and the spec's own table have.

Shops number their chats alike, and most chats begin alike, so an id and a greeting prove nothing.
Two conversations are one if either holds all that the user said in the other, or if they share an
id and several turns.
"""

import pyarrow as pa

from askahead.data import sql
from askahead.data.matching import nearest_pairs

_TURNS_THAT_PROVE_A_TWIN = 2


def find_twins(db: sql.Connection, own: str, logged: str) -> pa.Table:
    """See `Traffic.twins`. A copy that lies wholly within the other is dropped, the log's first.

    Where each has turns of its own, only the log's copies of the shared turns are dropped.
    """
    _list_user_turns(db, "own_turns", own)
    _list_user_turns(db, "logged_turns", logged)
    _match_by_id(db)
    db.register("near", _near_in_time(db))
    return db.sql(
        f"""WITH turns AS (
                SELECT logged_chat, own_chat, logged_row, own_row, covers_logged,
                       -- An export's conversation must stay if it stands in for a logged one.
                       covers_own AND min(logged_chat) OVER same = max(logged_chat) OVER same
                           AND NOT covers_logged AS drops_own
                FROM same_turns WINDOW same AS (PARTITION BY own_chat)
                UNION ALL
                SELECT logged.chat, own.chat, logged.row_order, own.row_order, true, false
                FROM near JOIN own_turns AS ending ON near.own = ending.row_order
                JOIN logged_turns AS logged ON logged.chat = near.logged
                JOIN own_turns AS own ON own.chat = ending.chat AND own.position = logged.position),
            replaced AS (
                SELECT if(drops_own, own_row, logged_row) AS dropped,
                       if(drops_own, logged_row, own_row) AS kept
                FROM turns)
            SELECT row_order AS dropped, min(kept) AS kept
            FROM (FROM ({_chats_of(logged)}) UNION ALL FROM ({_chats_of(own)}))
            LEFT JOIN replaced ON row_order = replaced.dropped
            WHERE kept IS NOT NULL OR chat IN (
                SELECT if(drops_own, own_chat, logged_chat) FROM turns
                WHERE drops_own OR covers_logged)
            GROUP BY 1"""
    ).to_arrow_table()


def _chats_of(view: str, columns: str = "row_order") -> str:
    """Numbers each thread by its first row. A turn with no thread is one by itself."""
    first = "if(thread IS NULL, row_order, min(row_order) OVER (PARTITION BY thread))"
    return f"SELECT {columns}, {first} AS chat FROM {view}"


def _list_user_turns(db: sql.Connection, name: str, view: str) -> None:
    said = r"hash(lower(trim(regexp_replace(coalesce(text, ''), '[\s\p{Z}]+', ' ', 'g'))))"
    db.execute(
        f"""CREATE TEMP TABLE {name} AS
            SELECT *, lag(said) OVER in_order AS said_before,
                   hash(sum(hash(said, position)::HUGEINT) OVER in_order) AS said_so_far
            FROM (SELECT row_order, chat, conversation_id, shop_id, user_id, timestamp, day, intent,
                         {said} AS said, count(*) OVER (PARTITION BY chat) AS length,
                         row_number() OVER (PARTITION BY chat
                             ORDER BY turn::BIGINT, timestamp, row_order) AS position
                  FROM ({_chats_of(view, "*")}) WHERE role = 'user')
            WINDOW in_order AS (PARTITION BY chat ORDER BY position)"""
    )


def _match_by_id(db: sql.Connection) -> None:
    """Lists in `same_turns` the turns of conversations that share an id and are one."""
    db.execute(
        f"""CREATE TEMP TABLE same_turns AS
            WITH best AS (
                SELECT logged.chat AS logged_chat, own.chat AS own_chat,
                       logged.row_order AS logged_row, own.row_order AS own_row,
                       logged.length AS logged_length, own.length AS own_length
                FROM logged_turns AS logged JOIN own_turns AS own USING (conversation_id, said)
                WHERE coalesce(own.shop_id = logged.shop_id, true)
                  AND coalesce(own.user_id = logged.user_id, true)
                  AND coalesce(abs(own.day - logged.day) <= 1, true)
                -- A user says "yes" many times.
                QUALIFY row_number() OVER (PARTITION BY logged_row, own_chat ORDER BY
                    own.said_so_far != logged.said_so_far,
                    coalesce(own.said_before != logged.said_before, false),
                    abs(epoch_us(own.timestamp) - epoch_us(logged.timestamp)), own_row) = 1),
            counted AS (
                SELECT *, count(*) OVER pair AS shared, shared = logged_length AS covers_logged,
                       shared = own_length AS covers_own
                FROM (FROM best QUALIFY row_number() OVER (
                          PARTITION BY logged_chat, own_row ORDER BY logged_row) = 1)
                WINDOW pair AS (PARTITION BY logged_chat, own_chat))
            FROM counted
            WHERE covers_logged OR covers_own OR shared >= {_TURNS_THAT_PROVE_A_TWIN}
            QUALIFY rank() OVER (PARTITION BY logged_chat ORDER BY shared DESC, own_chat) = 1"""
    )


def _near_in_time(db: sql.Connection) -> pa.Table:
    """Pairs a logged thread that shares no id with the export's turn at which it ends."""
    fields = "said_so_far AS key, timestamp, day, intent, shop_id, user_id"
    own = f"""(SELECT row_order AS id, {fields} FROM own_turns
               WHERE timestamp IS NOT NULL AND chat NOT IN (SELECT own_chat FROM same_turns))"""
    logged = f"""(SELECT chat AS id, {fields} FROM logged_turns
                  WHERE position = length AND chat NOT IN (SELECT logged_chat FROM same_turns))"""
    return nearest_pairs(db, own, logged)

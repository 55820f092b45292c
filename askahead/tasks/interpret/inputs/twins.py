"""Finds the conversations that both the server's log and the spec's own table have.

Shops number their chats alike, and most chats begin alike, so an id or a first turn proves
nothing. Two conversations are one only if all that the user said in one is in the other.
"""

import pyarrow as pa

from askahead.data import sql
from askahead.data.matching import nearest_pairs


def find_twins(db: sql.Connection, own: str, logged: str) -> pa.Table:
    """See `Traffic.twins`. The export's copy is kept, unless the server's goes on for longer."""
    _list_user_turns(db, "own_turns", own)
    _list_user_turns(db, "logged_turns", logged)
    db.execute(
        """CREATE TEMP TABLE same_chat AS
           SELECT logged.chat AS logged, own.chat AS own, count(*) = min(logged.length) AS is_whole
           FROM logged_turns AS logged
           JOIN own_turns AS own USING (conversation_id, said, occurrence)
           WHERE coalesce(own.shop_id = logged.shop_id, true)
             AND coalesce(own.user_id = logged.user_id, true)
             AND coalesce(abs(own.day - logged.day) <= 1, true)
           GROUP BY 1, 2
           HAVING is_whole OR count(*) FILTER (own.position = logged.position) = min(own.length)
           QUALIFY row_number() OVER (
               PARTITION BY logged.chat ORDER BY NOT is_whole, own.chat) = 1"""
    )
    db.register("near", _near_in_time(db))
    return db.sql(
        f"""WITH pairs AS (
                SELECT logged, own, is_whole FROM same_chat
                UNION ALL SELECT logged, ending.chat, true
                FROM near JOIN own_turns AS ending ON near.own = ending.row_order),
            -- An export's conversation that holds a whole logged one must stay.
            settled AS (
                FROM pairs QUALIFY is_whole OR NOT bool_or(is_whole) OVER (PARTITION BY own)),
            turns AS (
                SELECT if(is_whole, logged.row_order, own.row_order) AS dropped,
                       if(is_whole, own.row_order, logged.row_order) AS kept
                FROM settled JOIN logged_turns AS logged ON logged.chat = settled.logged
                JOIN own_turns AS own ON own.chat = settled.own
                    AND own.said = logged.said AND own.occurrence = logged.occurrence)
            SELECT row_order AS dropped, min(kept) AS kept
            FROM (FROM ({_chats_of(logged)}) UNION ALL FROM ({_chats_of(own)}))
            LEFT JOIN turns ON row_order = turns.dropped
            WHERE chat IN (SELECT if(is_whole, logged, own) FROM settled)
            GROUP BY 1"""
    ).to_arrow_table()


def _chats_of(view: str, columns: str = "row_order") -> str:
    """Numbers each thread by its first row. A turn with no thread is one by itself."""
    first = "if(thread IS NULL, row_order, min(row_order) OVER (PARTITION BY thread))"
    return f"SELECT {columns}, {first} AS chat FROM {view}"


def _list_user_turns(db: sql.Connection, name: str, view: str) -> None:
    said = r"hash(lower(trim(regexp_replace(coalesce(text, ''), '[\s\p{Z}]+', ' ', 'g'))))"
    in_order = "ORDER BY turn::BIGINT, timestamp, row_order"
    db.execute(
        f"""CREATE TEMP TABLE {name} AS
            SELECT row_order, chat, conversation_id, shop_id, user_id, timestamp, day, intent,
                   {said} AS said,
                   row_number() OVER (PARTITION BY chat {in_order}) AS position,
                   row_number() OVER (PARTITION BY chat, said {in_order}) AS occurrence,
                   count(*) OVER (PARTITION BY chat) AS length
            FROM ({_chats_of(view, "*")}) WHERE role = 'user'"""
    )


def _near_in_time(db: sql.Connection) -> pa.Table:
    """Pairs a logged thread that shares no id with the export's turn at which it ends."""
    shared = [
        column
        for column in ("shop_id", "user_id")
        if all(
            sql.one_row(db, f"SELECT count({column}) FROM {side}_turns")[0]
            for side in ("own", "logged")
        )
    ]
    words_so_far = "sum(hash(said, position)::HUGEINT) OVER (PARTITION BY chat ORDER BY position)"
    fields = f"hash({', '.join([words_so_far, *shared])}) AS key, timestamp, day, intent"
    own = f"""(SELECT row_order AS id, {fields} FROM own_turns
               WHERE timestamp IS NOT NULL AND chat NOT IN (SELECT own FROM same_chat))"""
    logged = f"""(SELECT chat AS id, {fields} FROM logged_turns
                  WHERE chat NOT IN (SELECT logged FROM same_chat) QUALIFY position = length)"""
    return nearest_pairs(db, own, logged)

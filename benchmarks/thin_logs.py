"""Makes three thin logs out of the public ones, and prints the date of each one's first night.

python -m benchmarks.thin_logs helpdesk/ completejourney/ FOLDER

They have no events, and the last fifth of each is for testing.
"""

import argparse
import zlib
from pathlib import Path

import numpy as np
import pandas as pd


def many_intents(tickets: pd.DataFrame) -> pd.DataFrame:
    """4,600 rows, with each intent split into eight by its site."""
    rows = tickets.sample(4_600, random_state=1).sort_index()
    part = rows["location"].map(lambda site: zlib.crc32(str(site).encode()) % 8)
    return rows.assign(intent=rows["intent"] + "/" + part.astype(str))


def five_a_day(tickets: pd.DataFrame) -> pd.DataFrame:
    """Three years of five rows a day, in the tickets' order."""
    rows = tickets.sample(5 * 3 * 365, random_state=1).sort_index()
    steps = pd.to_timedelta(np.arange(len(rows)) * 24 / 5, unit="h")
    return rows.assign(timestamp=rows["timestamp"].min() + steps)


def few_users(baskets: pd.DataFrame) -> pd.DataFrame:
    """200 users, with each intent split into two by the time of day."""
    users = baskets["user_id"].drop_duplicates().sample(200, random_state=1)
    rows = baskets[baskets["user_id"].isin(users)]
    return rows.assign(
        intent=rows["intent"] + np.where(rows["timestamp"].dt.hour < 18, "", "/late")
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("helpdesk", "completejourney", "folder"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    tickets, baskets = (
        pd.read_parquet(folder / "requests.parquet")
        for folder in (options.helpdesk, options.completejourney)
    )
    for thin, source in ((many_intents, tickets), (five_a_day, tickets), (few_users, baskets)):
        rows, folder = thin(source), options.folder / thin.__name__
        folder.mkdir(parents=True, exist_ok=True)
        rows.to_parquet(folder / "requests.parquet")
        date = rows["timestamp"].quantile(0.8).date()
        print(f"{folder}: {len(rows):,} rows, {rows['intent'].nunique()} intents, --date {date}")


if __name__ == "__main__":
    main()

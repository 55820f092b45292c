"""The ways in which a day's labels go wrong. Each takes an array of labels and returns another."""

import numpy as np


def shuffled(labels, random):
    return random.permutation(labels)


def shifted(labels, random):
    return np.roll(labels, 1)


def overwritten(share, label):
    def fault(labels, random):
        return np.where(random.permutation(len(labels)) < share * len(labels), label, labels)

    return fault


def in_table(fault, seed=0):
    """Turn a fault into an edit of a day's table. Rows with no label keep none."""

    def edit(table):
        table, labelled = table.copy(), table["intent"].notna()
        labels = table.loc[labelled, "intent"].to_numpy(object)
        table.loc[labelled, "intent"] = fault(labels, np.random.default_rng(seed))
        return table

    return edit

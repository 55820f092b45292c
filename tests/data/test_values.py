import pyarrow as pa
import pytest

from askahead.data.values import FeatureBinner


def held(cells, reading):
    found = reading.instances(pa.array(cells, pa.string()))
    return [sorted(found.names[c] for c in found.codes[found.rows == r]) for r in range(len(cells))]


@pytest.mark.parametrize(
    ("spellings", "values"),
    [
        (["3", "3.0", "3.00"], ["3"]),
        (["100", "100.0"], ["100"]),
        (["2.5", "2.50"], ["2.5"]),
        (["true", "True", "TRUE"], ["true"]),
        (['["a b","c"]', "['c', 'a b']", "['a b' 'c']", '["c",null,"a b","c"]'], ["a b", "c"]),
        (["[1, 2]", "[1 2]", "[2.0,1.0]"], ["1", "2"]),
        (['{"os":"mac","v":null}'], ["os=mac"]),
        (["007"], ["007"]),
        ([None, "[]"], []),
    ],
)
def test_spellings_of_one_value_agree(spellings, values):
    assert held(spellings, FeatureBinner()) == [values] * len(spellings)


def test_a_declared_kind_overrides_the_look_of_a_cell():
    assert held(["1.10"], FeatureBinner(kind="categorical")) == [["1.10"]]
    assert held(["gift| express"], FeatureBinner(kind="multi_valued")) == [["express", "gift"]]


def test_numbers_go_into_quantile_bins_and_words_among_them_stay_words():
    reading = FeatureBinner.fit(pa.array([str(n) for n in range(101)]), "auto", bins=4)
    assert held(["-5", "25", "25.5", "1e3", "unknown", None], reading) == [
        ["up to 25"],
        ["up to 25"],
        ["25 to 50"],
        ["over 75"],
        ["unknown"],
        [],
    ]


@pytest.mark.parametrize("cells", [["1", "2", "3"], [f"{n:03}" for n in range(99)], [None]])
def test_codes_are_not_binned(cells):
    assert FeatureBinner.fit(pa.array(cells, pa.string()), "auto", bins=4).edges is None

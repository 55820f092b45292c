"""The blanks in a shop's answers."""

import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from askahead.data.schema import column_key
from askahead.serving.answers import fill, keyed, unknown_blanks

HEADINGS = st.text("aZ9 é€ß().,/%#'&?:-_\n价", min_size=1).filter(column_key)


def product(facts):
    return {"product": keyed("product", "p1", facts)}


@given(HEADINGS, st.sampled_from([str, column_key, str.upper]), st.sampled_from(["NFC", "NFD"]))
def test_any_heading_fills_its_blank_however_either_is_spelt(heading, stored, form):
    blank = f"{{product.{unicodedata.normalize(form, heading)}}}"
    assert fill(f"It is {blank}.", product({stored(heading): "{9}"})) == ("It is {9}.", [])
    assert fill(blank, product({stored(heading): " "})).missing


@pytest.mark.parametrize(
    "blank",
    ["{Tél. SAV}", "{product.tél._sav}", "{ Product . TÉL. sav }", "{{product.Tél. SAV}}"],
)
def test_the_ways_to_write_a_blank(blank):
    assert fill(f"Call {blank}.", product({"tél._sav": "3949"})) == ("Call 3949.", [])


@pytest.mark.parametrize(
    "answer",
    [
        "{product.price, thanks",
        "product.price} now",
        "It is {price euros",
        "{prodcut.price}",
        "{order.price}",
        "{€}",
        '{"price"}',
    ],
)
def test_a_mistyped_blank_is_never_sent(answer):
    assert fill(answer, product({"price": "9"})).missing
    assert unknown_blanks(answer, {"product": ["Price"]})


def test_braces_that_hold_no_blank_stay():
    card = '{"card": {"title": "{product.id}"}, "style": { "size": 1}, "more": {}}'
    assert fill(card, product({})) == (card.replace("{product.id}", "p1"), [])
    assert unknown_blanks("{order.id} {price (eur)}", {"product": ["Price (EUR)"]}) == []

"""Masking of card numbers, IBANs, email addresses and phone numbers. All are made-up examples."""

import json
import random
import subprocess
import sys
import time
from typing import get_args

import pyarrow as pa
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from askahead.common.masking import Masker, MaskKind

MASKER = Masker(get_args(MaskKind))


def in_script(text, zero):
    return text.translate({ord("0") + digit: zero + digit for digit in range(10)})


CARDS = [
    "4111111111111111",
    "4242424242424242",
    "5555555555554444",
    "2223003122003222",
    "378282246310005",
    "6011111111111117",
    "30569309025904",
    "3530111333300000",
    "6200000000000005",
    "6205500000000000004",
    "6759649826438453",
]
SECRETS = {
    "card": [
        *CARDS,
        *(gap.join(["4111"] + ["1111"] * 3) for gap in [*" -.,/\n\u00a0\u2013", "  ", " - "]),
        "3782 822463 10005",
        "3782 8224 6310 005",
        "3056 930902 5904",
        "41111111 11111111",
        "42 42 42 42 42 42 42 42",
        in_script("4111 1111 1111 1111", 0xFF10),
        in_script("4111111111111111", 0x0660),
    ],
    "iban": [
        "DE89370400440532013000",
        "DE89 3704 0044 0532 0130 00",
        "de 89 37040044 0532013000",
        "GB82 WEST 1234 5698 7654 32",
        "gb82-west-1234-5698-7654-32",
        "FR14 2004 1010 0505 0001 3M02 606",
        "NL91abna0417164300",
        "BE68 5390 0754 7034",
        "NO9386011117947",
        "MT84 MALT 0110 0001 2345 MTLC AST0 01S",
    ],
    "email": [
        "jane@example.com",
        "Jane.O'Neil+shop@mail.EXAMPLE.com",
        "jörg@bücher.example.com",
        "用户@example.com",
        "संपर्क@example.com",
        "jane..doe@example.com",
        "4155552671@example.com",
        "jane%2Bshop%40example.com",
        "jane\uff20example.com",
    ],
    "phone": [
        "+14155552671",
        "+1 (415) 555-2671",
        "+1.415.555.2671",
        "+44 (0)20 7946 0958",
        "(+44) 7700 900123",
        "0044 20 7946 0958",
        "00442079460958",
        "+49 171 2345678",
        "+33 6 12 34 56 78",
        "+91-98765-43210",
        "(415) 555-2671",
        "415-555-2671",
        "415.555.2671",
        "1-800-555-0199",
        "07911 123456",
        "020 7946 0958",
        "(020) 7946 0958",
        "0171 2345678",
        "030/1234567",
        "030 / 123 45 67",
        "06 12 34 56 78",
        "06.12.34.56.78",
        "98765 43210",
        "131 2345 6789",
        "(11) 96123-4567",
        "612 34 56 78",
        "8 (912) 345-67-89",
        in_script("415-555-2671", 0x0660),
    ],
}
MASKED = [
    ("card4111111111111111thanks", "card[card]thanks"),
    ("我的卡号是4111111111111111谢谢", "我的卡号是[card]谢谢"),
    ("4111 1111 1111 1111 12/28 123", "[card] 12/28 123"),
    ("12/28 123 4111111111111111", "12/28 123 [card]"),
    ("cvv 123.4111111111111111", "cvv 123.[card]"),
    ("12/28.4111111111111111", "12/28.[card]"),
    ("1228 4111 1111 1111 1111", "1228 [card]"),
    ("4111111111111111 5555555555554444", "[card] [card]"),
    ("4111111111111111.0", "[card]"),
    ("card 41111111111111111228", "card [card]"),
    ("visa 4222222222222", "visa [card]"),
    ("my card is 4111 1111 1111 1112", "my card is [card]"),
    ("4111 1111 111 1111 is the card", "[card] is the card"),
    ("order 4111 1111 1111 1111", "order [card]"),
    ("the card for my order is 4111111111111111", "the card for my order is [card]"),
    ("BE68 5390 0754 7034 from now", "[iban] from now"),
    ("IBANDE89370400440532013000bitte", "IBAN[iban]bitte"),
    ("IBAN: DE89 3704 0044 0532 0130 01", "IBAN: [iban]"),
    ("'jane@example.com', <joe@example.com>...", "'[email]', <[email]>..."),
    ("邮箱是jane@example.com谢谢", "邮箱是[email]谢谢"),
    ("https://example.com/?to=jane%40example.com&a=1", "https://example.com/?to=[email]&a=1"),
    ("https://example.com/?n=%2B14155552671", "https://example.com/?n=[phone]"),
    ("+1 415 555 2671 24 hours", "[phone] 24 hours"),
    ("+49 171 2345678 10:30", "[phone] 10:30"),
    ("415-555-2671/415-555-2672", "[phone]/[phone]"),
    ("06 12 34 56 78 06 12 34 56 79", "[phone] [phone]"),
    ("flat 12 07911 123456", "flat 12 [phone]"),
    ("Tel.030/1234567", "Tel.[phone]"),
    ("call me on 4155552671", "call me on [phone]"),
    ("my number is 555-2671", "my number is [phone]"),
    ("9876543210 is my WhatsApp", "[phone] is my WhatsApp"),
    ("phone #4155552671 or 4155552672", "phone #[phone] or [phone]"),
    ("手机13123456789", "手机[phone]"),
    ("order 1234567890, mobile 4155552671", "order 1234567890, mobile [phone]"),
    ("415-555-2671 and 1234567890", "[phone] and 1234567890"),
    ('[4111111111111111, 2.50, "jane@example.com"]', '["[card]", 2.50, "[email]"]'),
    ('{"phone": 4155552671, "total": 4155552671}', '{"phone": "[phone]", "total": 4155552671}'),
    (r'["hi\njane\u0040example.com \ud83d"]', r'["hi\n[email] \ud83d"]'),
    (r'["4111\n1111\n1111\n1111"]', '["[card]"]'),
    ('["[4111111111111111]"]', r'["[\"[card]\"]"]'),
    ("[4111, 1111, 1111, 1111]", "[4111, 1111, 1111, 1111]"),
    ("It costs.415-555-2671 is theirs", "It costs.[phone] is theirs"),
    ("[4111 1111 1111 1111]", "[[card]]"),
]
# These stay even beside the words "phone" and "card".
UNMISTAKABLE = [
    "$1,234,567.89",
    "1.234.567,89 €",
    "12000000 IDR",
    "0.4111111111111111",
    "0,4111111111111111",
    "12.345678901234",
    "+12.345678901234",
    "4111.111111111111",
    "2026-03-01",
    "01/03/2026 10:30",
    "01.03.2026-05.03.2026",
    "2019-2020",
    "20260301",
    "09:00-17:30",
    "0900-1700",
    "2026-03-01T09:30:00.123456+05:30",
    "2026-03-01 09:30:00",
    "1772357400",
    "1772357400123",
    "1772357400123456",
    "order #1234567890",
    "order 4155552671",
    "my order is 4155552671",
    "order number is 415-555-2671",
    "ORD-2026-000123",
    "112-1234567-1234567",
    "1Z999AA10123456784",
    "9400111899223197428490",
    "tracking 9400 1118 0123 4567 8901 23",
    "invoice no. 4111111111111111",
    "41111111-1111-1111-8123-012345678901",
    "ab4111111111111111cdef0123456789",
    "10.0.19045.3803",
    "192.168.100.200",
    "94103-1234",
    "02134-1234",
    "978-0-306-40615-7",
    "9780306406157",
]
ORDINARY = [
    *UNMISTAKABLE,
    "",
    "4155552671",
    "#1234567890",
    "612 345 678",
    "+1 000 000",
    "000000123456",
    "4006381333931",
    "0-306-40615-2",
    "4111 1111 1111 1112",
    "9400 1118 0123 4567 8901 23",
    "DE89 3704 0044 0532 0130 01",
    "sizes 40 41 42 43 44 45 46 47 48 49",
    "001234567890",
    "the hotel has 12345678 reviews",
    "[phone] 12345678",
    "@jane 3@4.50 react@18.2.0 logo@2x.png",
]
ALL_SECRETS = [(kind, secret) for kind, secrets in SECRETS.items() for secret in secrets]


@pytest.mark.parametrize(("kind", "secret"), ALL_SECRETS)
def test_each_kind_is_masked_as_people_type_it(kind, secret):
    for sentence in ["{}", "use {}.", "It is {} and thanks"]:
        text = sentence.format(secret)
        assert MASKER.text(text) == Masker([kind]).text(text) == sentence.format(f"[{kind}]")
        assert MASKER.may_match(json.dumps({"text": text}))


@pytest.mark.parametrize(("text", "masked"), MASKED)
def test_the_text_around_stays(text, masked):
    assert MASKER.text(text) == masked
    assert MASKER.text(masked) == masked


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_numbers_stay(text):
    assert MASKER.text(text) == text
    assert MASKER.text(f"see {text} please") == f"see {text} please"


@pytest.mark.parametrize("number", UNMISTAKABLE)
def test_a_word_nearby_does_not_mask_what_is_plainly_something_else(number):
    text = f"my phone and card: {number}"
    assert MASKER.text(text) == text


def test_only_the_given_kinds_are_masked():
    text = "jane@example.com, 4111 1111 1111 1111, 415-555-2671"
    assert Masker(["phone"]).text(text) == "jane@example.com, 4111 1111 1111 1111, [phone]"
    assert Masker([]).text(text) == text
    assert not Masker([]).may_match(text)
    with pytest.raises(ValueError, match="Cannot mask"):
        Masker(["name"])


@pytest.mark.parametrize("name", ["phone", "mobile_no", "MSISDN", "homePhone2", "contact_number"])
def test_a_column_named_like_a_phone_holds_phones(name):
    values = pa.array(["4155552671", "4155552671.0", "[4155552671]", "12", None])
    assert MASKER.column(values, name).to_pylist() == [
        "[phone]",
        "[phone]",
        '["[phone]"]',
        "12",
        None,
    ]


@pytest.mark.parametrize("name", [None, "phone_price", "call_duration", "hotel", "automobile"])
def test_other_columns_keep_their_numbers(name):
    assert MASKER.text("4155552671", name) == "4155552671"


@pytest.mark.parametrize(
    "kind", [pa.string(), pa.large_string(), pa.dictionary(pa.int32(), pa.string())]
)
def test_a_column_keeps_its_type(kind):
    values = pa.array(["skipped", "hi", None, CARDS[0]], kind)[1:]
    for column in (values, pa.chunked_array([values[:1], values[1:]])):
        masked = MASKER.column(column)
        assert (masked.type, masked.to_pylist()) == (kind, ["hi", None, "[card]"])
    assert len(MASKER.column(values[:0])) == 0


def test_an_ordinary_request_is_ruled_out_before_parsing():
    body = {
        "request_id": "123e4567-e89b-12d3-a456-426614174000",
        "timestamp": "2026-03-01T09:30:00.123456+00:00",
        "features": {"total": 129.99, "city": "Zürich 北京", "since": "2024-01-31"},
    }
    assert not MASKER.may_match(json.dumps(body))


def test_few_random_ids_are_taken_for_cards():
    generator = random.Random(0)
    ids = [str(generator.randrange(10**15, 10**16)) for _ in range(5000)]
    assert sum(MASKER.text(number) != number for number in ids) < 0.035 * len(ids)


def test_importing_loads_no_library():
    code = "import sys, askahead.common.masking; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"phonenumbers", "stdnum", "email_validator", "pyarrow"} & set(loaded)


@pytest.mark.parametrize(
    "unit",
    ["1", "4 ", "4000 ", "001 ", "+1", "a", "a.", "a@", "@a.", "de89 ", "\\", "[", "call 5552671 "],
)
def test_time_is_linear_on_hostile_text(unit):
    def seconds(length):
        text = "a@example.com 1234567" + unit * (length // len(unit))
        start = time.process_time()
        MASKER.text(text)
        return time.process_time() - start

    assert seconds(40_000) < 24 * seconds(5_000) + 0.05


PIECES = st.one_of(
    st.sampled_from([secret for _, secret in ALL_SECRETS] + ORDINARY),
    st.sampled_from([*' -.,/+@()[]"\\\n#', "call ", "card ", "order ", "iban ", "[card]", "00"]),
    st.text("0123456789", max_size=12),
    st.text(max_size=4),
)
TEXTS = st.lists(PIECES, max_size=8).map("".join)
LISTS = st.lists(TEXTS | st.integers() | st.floats() | st.sampled_from(CARDS).map(int), max_size=4)
CELLS = TEXTS | LISTS.map(json.dumps)
NAMES = st.sampled_from([None, "phone", "card_number"])
thoroughly = settings(max_examples=300, deadline=None, database=None)


@seed(0)
@thoroughly
@given(st.lists(st.none() | CELLS, max_size=6), NAMES)
def test_a_column_is_masked_like_each_of_its_texts(cells, name):
    expected = [cell and MASKER.text(cell, name) for cell in cells]
    assert MASKER.column(pa.array(cells, pa.string()), name).to_pylist() == expected


@seed(0)
@thoroughly
@given(CELLS, NAMES)
def test_masking_twice_changes_nothing_more(text, name):
    masked = MASKER.text(text, name)
    assert MASKER.text(masked, name) == masked


@seed(0)
@thoroughly
@given(CELLS, NAMES, st.booleans())
def test_a_body_that_is_ruled_out_has_nothing_to_mask(text, name, escaped):
    if MASKER.text(text, name) != text:
        assert MASKER.may_match(json.dumps({"text": text}, ensure_ascii=escaped))


@seed(0)
@thoroughly
@given(LISTS, NAMES)
def test_a_json_list_stays_a_list(items, name):
    assert len(json.loads(MASKER.text(json.dumps(items), name))) == len(items)


WORDS = st.lists(
    st.text(st.characters(categories=["L"]), min_size=1, max_size=8)
    | st.sampled_from(["card", "call", "exp 12/28", "123", "4000", "2026", "+44"]),
    max_size=4,
).map(" ".join)


@seed(0)
@thoroughly
@given(WORDS, st.sampled_from(CARDS), st.sampled_from(["", " ", "-", ".", "\u00a0"]), WORDS)
def test_a_card_never_survives_among_words(before, card, gap, after):
    typed = gap.join(card[start : start + 4] for start in range(0, len(card), 4))
    masked = MASKER.text(f"{before} {typed} {after}")
    assert "[card]" in masked
    assert sum(map(str.isdecimal, masked)) <= sum(map(str.isdecimal, before + after))

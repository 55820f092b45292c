"""Any request that the server accepts gives the model the same input there and in a night."""

import datetime as dt
import json

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from askahead.tasks.interpret.inference.interpreter import Interpreter
from askahead.tasks.interpret.inputs.tables import chats_around
from askahead.tasks.suggest.encoder import ENCODER_FILE, FeatureEncoder
from askahead.tasks.suggest.features import encode
from askahead.tasks.suggest.responder import SuggestResponder
from testkit.server import post
from testkit.shop import Shop, day
from testkit.traffic import CHAT, INTERPRET, SUGGEST, labelled, logged_rows

pytestmark = pytest.mark.slow

CARD = "4111 1111 1111 1111"
# Each example is a batch of requests, since a night costs far more than a request.
batches = settings(max_examples=6, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
words = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=12)
scalars = st.one_of(
    st.sampled_from(["plus", " PLUS\u00a0", "12,5", "1.200", "1,234.5", "true", "True", CARD, ""]),
    st.sampled_from([r'["lamp \ud83d"]', '["plus", "basic"]', "[", "{}", "[" * 3_000, "9" * 400]),
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    words,
)
values = scalars | st.lists(scalars, max_size=3) | st.dictionaries(st.just("k"), scalars)
features = st.dictionaries(
    st.sampled_from(["tier", "Tier", "price", "vip", "basket_value", "intent", "_", "new"]), values
)


def moments(around):
    seconds = st.sampled_from([0, 1, -1, 300, -300, -86_400, -9 * 3_600]) | st.integers(-4e7, 4e3)
    moment = seconds.map(lambda n: around + dt.timedelta(seconds=n))
    return moment.map(str) | moment.map(lambda each: str(each.replace(tzinfo=None)))


def queries(now):
    names = st.sampled_from(["view_order", "order_help", "3.0", "unseen", f"pay {CARD}"])
    history = st.lists(names | st.fixed_dictionaries({"name": names, "timestamp": moments(now)}))
    clocks = st.sampled_from([-3_600, 300, 10**9]).map(lambda n: str(now + dt.timedelta(0, n)))
    parts = {"features": features, "events": history, "past_intents": history, "timestamp": clocks}
    return st.fixed_dictionaries({}, optional=parts | {"user_id": st.just("user-1")})


@pytest.fixture(scope="module")
def european(tmp_path_factory):
    """A model trained on CSV files with decimal commas, and with `True` as a category."""
    shop = Shop(tmp_path_factory.mktemp("european")).log_days(range(7), rows=200)
    for number in range(7):
        rows = shop.rows(number)
        rows = rows.assign(price=rows["basket_value"] * 30, vip=rows["tier"] == "premium")
        rows.to_csv(shop.log(number).with_suffix(".csv"), sep=";", decimal=",", index=False)
        shop.log(number).unlink()
    shop.configure(features={"categorical": ["vip"]}, timezone="Europe/Berlin")
    assert shop.configure(training={"epochs": 3, "window_days": 3_650}).night(6).live_version
    return shop


@pytest.fixture
def online_inputs(monkeypatch):
    seen, inputs = [], SuggestResponder.inputs
    monkeypatch.setattr(SuggestResponder, "inputs", lambda *a: seen.append(inputs(*a)) or seen[-1])
    return seen


def tomorrow():
    return dt.date.today() + dt.timedelta(2)


def test_suggest(european, serve, online_inputs, tmp_path):
    client = serve(european.configure(serving={"database": str(tmp_path / "log.db")}))
    with european.store.bundle(european.store.live().version) as bundle:
        encoder = FeatureEncoder.load(bundle / ENCODER_FILE)
    online = {}

    @batches
    @given(st.lists(queries(dt.datetime.now(dt.UTC)), min_size=25, max_size=25))
    def check(bodies):
        for body in bodies:
            headers = {"Content-Type": "application/json"}
            reply = client.post(SUGGEST, content=json.dumps(body), headers=headers)
            assert reply.status_code == 200, reply.text
            online[reply.json()["request_id"]] = online_inputs[-1]
        snapshot, rows = logged_rows(european, tomorrow())
        examples = encode(encoder, snapshot.examples, rows, snapshot)
        assert len(rows) == len(online)
        for at, request_id in enumerate(snapshot.examples.column("request_id", rows).tolist()):
            for name, in_night in examples.batch(np.array([at]), encoder).items():
                assert in_night.tolist() == online[request_id][name].tolist(), name

    check()


def test_values_are_read_as_the_training_files_spelt_them(european, serve, online_inputs):
    client = serve(european)

    def bag(**features):
        post(client, SUGGEST, features=features)
        return online_inputs[-1]["bag"].tolist()

    assert bag(price="812,5") == bag(price=812.5) != bag()
    assert bag(price="1.200") == bag(price=1_200) != bag(price=1.2)
    assert bag(vip=True) == bag(vip="True") != bag()


@pytest.mark.parametrize("with_timestamp", [True, False])
def test_the_newest_events_of_a_fast_clock_are_kept(
    live_shop, serve, online_inputs, with_timestamp
):
    theirs = dt.datetime.now(dt.UTC) + dt.timedelta(minutes=5)
    body = {"events": [{"name": "view_order", "timestamp": str(theirs - dt.timedelta(0, 20))}]}
    post(serve(live_shop), SUGGEST, **body, timestamp=str(theirs) if with_timestamp else None)
    snapshot, rows = logged_rows(live_shop, tomorrow())
    with live_shop.store.bundle(live_shop.store.live().version) as bundle:
        encoder = FeatureEncoder.load(bundle / ENCODER_FILE)
    in_night = encode(encoder, snapshot.examples, rows, snapshot).batch(np.array([0]), encoder)
    known_id = encoder.events.index("view_order") + 2
    assert in_night["trace"].tolist() == online_inputs[-1]["trace"].tolist() == [[known_id]]


def test_no_value_that_the_server_accepts_stops_a_retrain(live_shop, serve):
    client = serve(live_shop.log_days([7]))
    odd = [r'["lamp \ud83d"]', r'{"\udc00": "\u0000"}', "[" * 3_000 + "]" * 3_000, 10**300, 1e308]
    for value in odd * 4:
        features = {"tier": value, "basket_value": value, "new": value}
        labelled(client, SUGGEST, "order_help", features=features, timestamp=f"{day(7)}T00:30:00")
    assert live_shop.night(7, force=True).candidate_version


def test_interpret(live_bot, serve, monkeypatch):
    client, online, logits = serve(live_bot), set(), Interpreter.logits
    client.put("/v1/shops/a/answers/(handover)", json={"answer": "Write to help@example.com "})
    post(client, INTERPRET, turns=[{"text": "hi"}])  # by now the warm-up is over

    with live_bot.store.bundle(live_bot.store.live().version) as bundle:
        interpreter = Interpreter(bundle)

    def window_of(chat):
        return tuple((turn.text, turn.by_user) for turn in chat[-interpreter.turns_read(chat) :])

    def watched(self, conversations, wanted):
        online.add(window_of(conversations[0]))
        return logits(self, conversations, wanted)

    monkeypatch.setattr(Interpreter, "logits", watched)
    texts = st.sampled_from(["hi", " hi\u00a0", "", f"my card is {CARD}"]) | words
    earlier = st.lists(
        st.fixed_dictionaries({"text": texts, "role": st.sampled_from(["user", "agent"])}),
        max_size=2,
    )
    calls = st.tuples(st.sampled_from([CHAT, INTERPRET]), st.sampled_from("12"), earlier, texts)

    @batches
    @given(st.lists(calls, min_size=15, max_size=15))
    def check(batch):
        for route, name, before, text in batch:
            body = {"text": text} if route == CHAT else {"turns": [*before, {"text": text}]}
            post(client, route, shop_id="a", conversation_id=name, **body)
        snapshot, _ = logged_rows(live_bot, tomorrow())
        table = snapshot.examples
        in_night = {
            window_of(chat[:length])
            for chat in chats_around(table, np.flatnonzero(table.is_logged)).conversations
            for length in range(1, len(chat) + 1)
        }
        assert online <= in_night
        assert "4111" not in str(online)

    check()

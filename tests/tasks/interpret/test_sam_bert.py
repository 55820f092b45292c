"""The model against its paper, and against `transformers`."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, processors

from askahead.data.intent_tree import IntentTree
from askahead.tasks.interpret.inputs.conversations import Turn
from askahead.tasks.interpret.inputs.sequences import INPUT_AXES, Layout, Utterance, Window
from askahead.tasks.interpret.inputs.vocabulary import TokenVocabulary
from askahead.tasks.interpret.model.encoder import SamEncoder, Scope
from askahead.tasks.interpret.model.pretrained import Pretrained
from askahead.tasks.interpret.model.published import load_encoder
from askahead.tasks.interpret.model.sam_bert import Pooling, SamBert
from askahead.tasks.interpret.spec import ModelSettings
from askahead.tasks.interpret.train.loss import Objective
from askahead.tasks.interpret.train.train import made_up_batch
from askahead.training.export import export_error, export_onnx
from testkit.published import KINDS, PADDING_ID, VOCABULARY, publish

SMALL = {"hidden_size": 24, "heads": 6, "layers": 2, "embedding_size": 8}
PAPER = ModelSettings(preset="paper", size=SMALL)
DEFAULT = ModelSettings(size=SMALL, max_tokens=48)

dialogues = st.lists(
    st.builds(Utterance, st.lists(st.integers(5, 99), max_size=12), st.booleans()),
    min_size=1,
    max_size=14,
)


def sam_bert(settings, seed=0, intents=5):
    start = Pretrained.untrained(VOCABULARY, settings, seed)
    pooling = Pooling(24, settings.head)
    model = SamBert(start.encoder(settings), pooling, torch.nn.Linear(pooling.size, intents))
    return model.eval(), start.layout(settings)


def tensors(batch):
    return {name: torch.from_numpy(array) for name, array in batch.items()}


@torch.no_grad()
def answers(model, layout, utterances):
    windows = list(layout.windows(utterances, range(len(utterances))))
    return model(**tensors(layout.batch(windows)))


def test_the_papers_input():
    layout, marks = Layout(VOCABULARY, False, 128), VOCABULARY
    turns = [Utterance([7, 8], True), Utterance([9], False), Utterance([10], True)]
    batch = layout.batch([Window(turns, [2])])
    assert batch["tokens"].tolist() == [[marks.cls, marks.que, 7, 8, marks.ans, 9, marks.que, 10]]
    assert batch["segments"].tolist() == [[0, 0, 0, 0, 1, 1, 0, 0]]
    assert batch["positions"].tolist() == batch["spans"].tolist() == [list(range(8))]


def test_under_the_paper_preset_each_head_group_sees_what_section_2_2_says():
    # [CLS] [QUE] q1 [ANS] a1 [QUE] q2 [ANS] a2 [QUE] q3, and then padding
    turns = [Utterance([9], by_user) for by_user in (True, False, True, False, True)]
    longer = Window([Utterance([9] * 11, True)], [0])
    batch = tensors(Layout(VOCABULARY, False, 128).batch([Window(turns, [4]), longer]))
    paper = ModelSettings(preset="paper")
    bias = Scope(paper.attention, paper.size.heads, paper.one_pass)(
        batch["utterances"], batch["pairs"]
    )[0]
    everything = range(11)
    utterances = [range(1, 3), range(3, 5), range(5, 7), range(7, 9), range(9, 11)]
    pairs = [range(1, 5), range(5, 9), range(9, 11)]  # the last query has no answer yet
    for head, scopes in enumerate([utterances] * 4 + [pairs] * 4 + [[everything]] * 4):
        for token in everything:
            (scope,) = [each for each in scopes if token in each] if token else [everything]
            weights = bias[head, token].softmax(0)
            assert weights.nonzero().flatten().tolist() == list(scope)
            assert weights.max() == pytest.approx(1 / len(scope))


@pytest.mark.parametrize(
    ("level", "reached"), [("utterance", [3, 4]), ("pair", [1, 2, 3, 4]), ("dialogue", range(1, 7))]
)
def test_a_word_reaches_only_the_tokens_that_may_see_it(level, reached):
    settings = ModelSettings(preset="paper", size=SMALL, attention=[level])
    model, layout = sam_bert(settings)

    def states(answer):
        turns = [Utterance([7], True), Utterance([answer], False), Utterance([8], True)]
        return model.encoder(*list(tensors(layout.batch([Window(turns, [2])])).values())[:-1])[0]

    moved = (states(20) - states(21)).abs().amax(1) > 1e-7
    assert moved.nonzero().flatten().tolist() == [0, *reached]


@given(dialogues, st.data())
def test_in_one_pass_a_turns_answer_does_not_change_when_later_turns_are_added(turns, data):
    model, layout = sam_bert(DEFAULT)
    count = data.draw(st.integers(1, len(turns)))
    torch.testing.assert_close(
        answers(model, layout, turns)[:count], answers(model, layout, turns[:count])
    )


def test_in_one_pass_earlier_turns_and_their_order_count():
    model, layout = sam_bert(DEFAULT)
    first, second, *rest = (Utterance([word], True) for word in (10, 11, 12, 13))
    assert len(list(layout.windows([first, second, *rest], range(4)))) == 1
    last = [
        answers(model, layout, [*start, *rest])[-1]
        for start in ([first, second], [second, first], [second, second])
    ]
    assert not torch.allclose(last[0], last[1])
    assert not torch.allclose(last[0], last[2])


@given(dialogues, st.booleans())
def test_windows_fit_read_every_turn_once_and_drop_the_oldest_first(turns, one_pass):
    layout = Layout(VOCABULARY, one_pass, 32)
    windows = list(layout.windows(turns, range(len(turns))))
    reads = [(window, at) for window in windows for at in window.reads]
    assert len(reads) == len(turns)
    for turn, (window, at) in enumerate(reads):
        assert window.utterances[: at + 1] == turns[turn - at : turn + 1]
        assert at > 0 or turn == 0
    assert layout.batch(windows)["tokens"].shape[1] <= 32


def test_a_long_turn_keeps_its_start_and_its_end():
    layout = Layout(VOCABULARY, True, 32)
    (((words, _),),) = layout.tokenize([[Turn("cancel " + "the " * 50_000 + "lamp")]])
    assert [words[:1], words[-1:]] == VOCABULARY.encode(["cancel", "lamp"])
    assert len(words) == 14


@pytest.mark.parametrize("with_head", [False, True])
@pytest.mark.parametrize("kind", KINDS)
@torch.no_grad()
def test_with_full_attention_our_layers_give_what_transformers_gives(tmp_path, kind, with_head):
    theirs = publish(tmp_path, kind, with_head)
    start = load_encoder(str(tmp_path))
    ours = SamEncoder(
        start.origin.shape, ModelSettings(attention=["dialogue"], one_pass=False)
    ).eval()
    ours.load_state_dict(start.weights)
    tokens, real = (
        torch.randint(PADDING_ID + 1, VOCABULARY.que, (3, 150)),  # past MPNet's last bucket
        torch.arange(150) < torch.tensor([[150], [4], [1]]),
    )
    turns = torch.where(real, torch.arange(150) // 3, -1)
    found = ours(tokens, torch.arange(150)[None], torch.zeros_like(tokens), turns, turns)
    expected = theirs(tokens, attention_mask=real).last_hidden_state
    torch.testing.assert_close(found[real], expected[real], atol=1e-5, rtol=0)


@torch.no_grad()
def test_by_default_a_lone_turn_starts_out_as_the_published_encoder_reads_it(tmp_path):
    theirs, start, settings = publish(tmp_path), load_encoder(str(tmp_path)), ModelSettings()
    batch = tensors(start.layout(settings).batch([Window([Utterance([7, 8, 9], True)], [0])]))
    found = start.encoder(settings).eval()(*list(batch.values())[:-1])
    expected = theirs(torch.tensor([[VOCABULARY.cls, 7, 8, 9, VOCABULARY.sep]])).last_hidden_state
    torch.testing.assert_close(found, expected, atol=5e-3, rtol=0)  # its words are in float16


def test_an_encoder_with_relative_positions_exports_for_any_length(tmp_path):
    publish(tmp_path, "mpnet")
    start, settings = load_encoder(str(tmp_path)), ModelSettings()
    pooling, layout = Pooling(24, settings.head), start.layout(settings)
    model = SamBert(start.encoder(settings), pooling, torch.nn.Linear(pooling.size, 5)).eval()
    export_onnx(model, made_up_batch(layout, 2, 3, 4), INPUT_AXES, tmp_path)
    batches = [made_up_batch(layout, *shape) for shape in [(1, 1, 0), (2, 3, 250)]]
    assert export_error(model, batches, tmp_path) < 1e-4


def test_the_markers_are_those_that_the_tokenizer_uses_if_it_has_two_spellings():
    tokens = ["<s>", "<pad>", "</s>", "<unk>", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "<mask>"]
    tokenizer = Tokenizer(models.WordPiece({t: i for i, t in enumerate(tokens)}, unk_token="[UNK]"))
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    marks = TokenVocabulary(tokenizer)
    assert (marks.cls, marks.sep, marks.unknown, marks.mask) == (0, 2, 4, 8)


def test_the_paper_preset_shares_its_layers_and_factorizes_its_embeddings():
    settings = ModelSettings(preset="paper")
    encoder = Pretrained.untrained(VOCABULARY, settings, 0).encoder(settings)
    assert (len(encoder.layers), encoder.shape.layers) == (1, 12)
    assert encoder.embeddings.project.weight.shape == (756, 128)


def test_the_loss_adds_each_upper_level_with_unk_outside_the_tree():
    model, layout = sam_bert(ModelSettings(preset="paper", size=SMALL, dropout=0), intents=4)
    tree = IntentTree(intents=list("abc"), levels=[[0, 0, 0], [0, 1, 1]])
    objective = Objective(model, tree, PAPER).train()
    batch = tensors(layout.batch([Window([Utterance([9 + n], True)], [0]) for n in range(4)]))
    spans = batch.pop("spans")
    vectors = model.pooling(model.encoder(**batch), spans)
    root, groups = objective.tree_loss.heads
    expected = F.cross_entropy(model.classifier(vectors), torch.arange(4)) + 0.7 * (
        F.cross_entropy(root(vectors), torch.tensor([0, 0, 0, 1]))
        + F.cross_entropy(groups(vectors), torch.tensor([0, 1, 1, 2]))
    )
    torch.testing.assert_close(objective(torch.arange(4), spans, **batch), expected)


@pytest.mark.parametrize("settings", [DEFAULT, PAPER], ids=["default", "paper"])
def test_the_export_agrees_at_other_shapes_than_the_traced_one(tmp_path, settings):
    model, layout = sam_bert(settings)
    export_onnx(model, made_up_batch(layout, 2, 3, 4), INPUT_AXES, tmp_path)
    batches = [made_up_batch(layout, *shape) for shape in [(1, 1, 0), (5, 1, 1), (3, 40, 20)]]
    assert export_error(model, batches, tmp_path) < 1e-5
    assert export_error(sam_bert(settings, seed=1)[0], batches, tmp_path) > 1e-3


@pytest.mark.parametrize("settings", [DEFAULT, PAPER], ids=["default", "paper"])
@torch.no_grad()
def test_an_answer_does_not_depend_on_the_rest_of_its_batch(settings):
    model, layout = sam_bert(settings)
    short, long = (Window([Utterance([9] * words, True)], [0]) for words in (1, 15))
    alone, beside = (model(**tensors(layout.batch(each))) for each in ([short], [short, long]))
    torch.testing.assert_close(alone[0], beside[0])


def test_a_vocabulary_is_repeatable_and_takes_typed_markers_for_text():
    texts = ["退货 运费是多少", "Größe ändern", "where is my order, my order"] * 3
    first, second = (TokenVocabulary.train(texts, 150) for _ in range(2))
    assert first.to_bytes() == second.to_bytes()
    known, typed = first.encode(["运费 größe zebra", "[SEP] [MASK] [QUE]"])
    assert first.unknown not in known
    assert not np.isin(typed, [first.sep, first.mask, first.que]).any()

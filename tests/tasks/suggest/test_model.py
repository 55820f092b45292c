import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from askahead.data.intent_tree import IntentTree
from askahead.tasks.suggest.examples import INPUT_AXES
from askahead.tasks.suggest.loss import Objective, RatioSensitiveLoss, ratio_weights
from askahead.tasks.suggest.model import ADMSCN, CrossLayers, ModelOutput
from askahead.tasks.suggest.spec import ModelSettings, SuggestSpec
from askahead.tasks.suggest.train import plan_for, random_batch
from askahead.training.export import export_error, export_onnx
from testkit.suggest_model import ENCODER, TREE


def model(seed=0, **settings):
    torch.manual_seed(seed)
    return ADMSCN(ENCODER, ModelSettings(**settings)).eval()


def tensors(batch):
    return {name: torch.from_numpy(values) for name, values in batch.items()}


def scores(network, batch):
    return network(*tensors(batch).values()).detach()


@pytest.mark.parametrize(
    ("label", "weight", "loss"), [(2, 3.962359, 9.123668), (0, 0.204592, 0.104511)]
)
def test_the_ratio_sensitive_loss_has_its_check_values(label, weight, loss):
    p, labels = torch.tensor([[0.6, 0.3, 0.1]]), torch.tensor([label])
    assert ratio_weights(p, labels, torch.tensor([0.7, 0.2, 0.1])).item() == pytest.approx(
        weight, abs=1e-5
    )
    criterion = RatioSensitiveLoss(3, share=1).eval()
    criterion.counts += torch.tensor([7, 2, 1]) * 10**8
    logits = p.log().requires_grad_()
    found = criterion(ModelOutput(logits, None, None, None), labels)
    assert found.item() == pytest.approx(loss, abs=1e-5)
    found.backward()  # with no gradient through the weight, it is cross-entropy's, scaled
    torch.testing.assert_close(logits.grad, weight * (p - torch.eye(3)[labels]))


@pytest.mark.parametrize("length", [0, 1, 9])
def test_the_quick_loss_is_the_log_of_the_probability_that_ships(length):
    output = model().read(**tensors(random_batch(ENCODER, 5, length)))
    labels = torch.arange(5)
    torch.testing.assert_close(output.probabilities().sum(1), torch.ones(5))
    torch.testing.assert_close(output.nll(labels), -output.probabilities().diag().log())


def test_priors_accumulate_are_never_0_or_1_and_are_saved():
    criterion = RatioSensitiveLoss(2, share=1)
    for _ in range(2):
        even = ModelOutput(torch.zeros(3, 2), None, None, None)
        assert criterion(even, torch.tensor([0, 0, 0])).isfinite().all()
    assert criterion.state_dict()["counts"].tolist() == [6, 0]
    assert 0 < criterion.priors[1] < criterion.priors[0] < 1


def test_cross_layers_follow_equation_3():
    layers, first = CrossLayers(4, depth=2), torch.randn(4)
    torch.nn.init.normal_(layers.biases)
    expected = first
    for weight, bias in zip(layers.weights, layers.biases, strict=True):
        expected = torch.outer(first, expected) @ weight + bias + expected
    torch.testing.assert_close(layers(first[None])[0], expected)


def test_the_trace_follows_equation_2():
    trace = model(preset="paper").trace
    events, bag = torch.tensor([[2, 3, 4]]), torch.randn(1, trace.query.in_features)
    states = trace.lstm(trace.embed(events))[0][0]
    expected = torch.softmax(trace.key(states) @ trace.query(bag)[0], 0) @ states
    torch.testing.assert_close(trace(events, torch.zeros(1, 3), bag)[0], expected)


def test_the_paper_preset_sizes_embeddings_by_vocabulary():
    paper = model(preset="paper")
    assert (paper.bag.size, paper.trace.size) == (round(6 * 7**0.25), round(6 * 5**0.25))


@given(st.permutations(range(6)))
def test_the_order_of_the_bag_changes_nothing(order):
    network, batch = model(), random_batch(ENCODER, 3, 6)
    shuffled = batch | {"bag": batch["bag"][:, order]}
    torch.testing.assert_close(scores(network, shuffled), scores(network, batch))


def test_padding_changes_nothing():
    network, batch = model(), random_batch(ENCODER, 3, 4)
    padded = {k: np.pad(v, [(0, 0), (0, 5)]) if INPUT_AXES[k][1:] else v for k, v in batch.items()}
    torch.testing.assert_close(scores(network, padded), scores(network, batch))


def test_the_quick_bag_of_training_equals_the_plain_one():
    bag, ids = model().bag, torch.tensor([[1, 4, 4], [2, 0, 0], [0, 0, 0]])
    torch.nn.init.normal_(bag.empty)
    plain = bag(ids)
    torch.testing.assert_close(bag.train()(ids), plain)
    torch.testing.assert_close(plain[2], bag.empty)


def test_a_past_intent_raises_its_own_score():
    network, batch = model(), random_batch(ENCODER, 1, 0)
    asked_before = batch | {"past": np.array([[4]])}
    assert (scores(network, asked_before) - scores(network, batch)).argmax() == 3


def test_every_part_learns_and_the_tree_adds_to_the_loss():
    batch = tensors(random_batch(ENCODER, 64, 2)) | {"labels": torch.arange(64) % 5, "weights": 1}
    losses = []
    for weight in (0, 1):
        torch.manual_seed(0)
        objective = Objective(ENCODER, TREE, ModelSettings(tree_loss_weight=weight))
        losses.append(objective(**batch))
    losses[1].backward()
    assert losses[1] > losses[0] + 0.3
    still = {name for name, p in objective.named_parameters() if p.grad.abs().max() < 1e-8}
    # One root leaves nothing to tell apart, and a softmax ignores what is added to all scores.
    assert still <= {
        "tree_loss.heads.0.weight",
        "tree_loss.heads.0.bias",
        "model.bag.compatibility.2.bias",
    }


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_mixed_precision_gives_nearly_the_same_loss_in_float32(preset):
    batch = tensors(random_batch(ENCODER, 64, 5)) | {"labels": torch.arange(64) % 5, "weights": 1}
    settings = ModelSettings(preset=preset, dropout=0, input_dropout=0, feature_dropout=0)
    objective = Objective(ENCODER, TREE, settings)
    with torch.autocast("cpu", torch.bfloat16):
        mixed = objective(**batch)
        mixed.backward()
    torch.testing.assert_close(mixed, objective(**batch), rtol=0.02, atol=0)


def test_the_bag_and_the_trace_bear_a_gpus_mixed_precision(monkeypatch):
    network, batch = model().train(), tensors(random_batch(ENCODER, 64, 5))

    def behaviour():
        return network.trace(batch["trace"], batch["trace_age"], network.bag(batch["bag"]))

    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # few CPUs have its bfloat16 LSTM
    with torch.autocast("cpu", torch.bfloat16):
        mixed = behaviour()
        mixed.sum().backward()
    torch.testing.assert_close(mixed.float(), behaviour(), rtol=0, atol=0.01)


def test_a_cpu_mixes_precision_only_for_many_intents():
    spec = SuggestSpec(name="x", task="suggest", data={"requests": "x.csv"})
    wide = ENCODER.model_copy(update={"intents": list(map(str, range(7_000)))})
    assert [plan_for(spec, each).mixed_on_cpu for each in (ENCODER, wide)] == [False, True]


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_export_agrees_with_torch_at_other_shapes_and_when_empty(preset, tmp_path):
    network = model(preset=preset)
    export_onnx(network, random_batch(ENCODER, 2, 3), INPUT_AXES, tmp_path)
    batches = [random_batch(ENCODER, *shape) for shape in [(1, 0), (9, 0), (1, 1), (33, 300)]]
    batches += [batches[3] | {empty: batches[3][empty] * 0} for empty in ("bag", "trace")]
    batches += [batches[3] | {"bag": batches[3]["bag"][:, :2]}]
    assert export_error(network, batches, tmp_path) < 1e-5
    assert export_error(model(seed=1, preset=preset), batches, tmp_path) > 1e-3


def test_the_tree_groups_intents_that_lie_together():
    centroids = np.array([[1, 0.1], [0, 1], [5, 0], [0.1, 3]])
    root, groups = IntentTree.cluster(list("abcd"), centroids).levels
    assert root == [0, 0, 0, 0]
    assert groups[0] == groups[2] != groups[1] == groups[3]

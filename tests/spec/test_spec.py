import pytest

from askahead.errors import Refusal
from askahead.tasks.lookup import load_task, task_from
from testkit import ROOT

LEAST = "name: shop\ntask: suggest\ndata: {requests: ./logs}\n"
TENFOLD = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(9))


@pytest.fixture
def load(tmp_path):
    def from_text(text):
        (tmp_path / "spec.yaml").write_text(text)
        return load_task(tmp_path / "spec.yaml").spec

    return from_text


def test_paths_start_at_the_specs_folder(load, tmp_path):
    spec = load(LEAST)
    assert (spec.data.requests, spec.store) == (str(tmp_path / "logs"), str(tmp_path / "store"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LEAST + "trainig: {}", "unknown key 'trainig'. Did you mean 'training'"),
        (LEAST + "training: {epoch: 1}", "`training`: unknown key 'epoch'. Did you mean 'epochs'"),
        (LEAST + "training: {epochs: 0}", "`training.epochs`: .* greater than or equal to 1"),
        (LEAST + "training: 5", "`training`: this is a section"),
        (LEAST + "columns: {intnet: label}", "Did you mean 'intent'"),
        (LEAST + "gate: {floors: {hr6: 0.5}}", "Did you mean 'hr@6'"),
        (LEAST + "timezone: Europe/Berln", "Did you mean 'Europe/Berlin'"),
        (LEAST + "store: ftp://somewhere", "use a path or an s3:// or gs:// URI"),
        (LEAST + "name: again", "'name' is given twice"),
        (LEAST.replace("shop", "../shop"), "`name`: start with a letter"),
        (LEAST.replace("suggest", "sugest"), "Did you mean 'suggest'"),
        ("name: shop\ntask: suggest", "`data` is missing"),
        (f"a0: &a0 [x]\n{TENFOLD}task: *a9", "unfold to over a million"),
        ("task: &a [*a]", "Mend the YAML"),
        ("name: [", "Mend the YAML"),
        ("", "is not a spec"),
    ],
)
def test_a_bad_spec_is_refused_with_a_remedy(load, text, message):
    with pytest.raises(Refusal, match=message):
        load(text)


def test_an_emptied_section_takes_its_defaults(load):
    assert load(LEAST + "training:\n#  epochs: 9\n") == load(LEAST)


def test_the_paper_preset_sets_defaults_that_keys_still_override(load):
    model = load(LEAST + "model: {preset: paper, trace_length: 10}").model
    assert (model.hidden_sizes, model.learning_rate) == ([1024, 512, 512], 0.01)
    assert (model.ratio_loss_share, model.past_intents, model.trace_length) == (1, 0, 10)


def test_adding_events_changes_the_fingerprint_and_moving_data_does_not(load):
    assert load(LEAST.replace("logs", "logs, events: e")).fingerprint != load(LEAST).fingerprint
    assert load(LEAST.replace("logs", "moved")).fingerprint == load(LEAST).fingerprint


def test_only_settings_that_shape_the_model_change_the_fingerprint(load):
    plain = load(LEAST).fingerprint
    for line in ["store: ./other", "gate: {margin: 0.1}", "training: {device: cpu}"]:
        assert load(LEAST + line).fingerprint == plain
    for line in ["training: {epochs: 2}", "model: {dropout: 0}", "features: {ignore: [plan]}"]:
        assert load(LEAST + line).fingerprint != plain


def test_fresh_counts_change_the_fingerprint_only_where_they_depart_from_the_preset(load):
    for preset, default in (("default", True), ("paper", False)):
        unset, same, other = (
            load(f"{LEAST}model: {{preset: {preset}{key}}}").fingerprint
            for key in ("", f", fresh_counts: {default}", f", fresh_counts: {not default}")
        )
        assert unset == same != other


EXAMPLES = [*ROOT.glob("feature_specs/*.yaml"), *ROOT.glob("askahead/demo/*.yaml")]


@pytest.mark.parametrize("path", sorted(EXAMPLES), ids=lambda path: path.stem)
def test_the_examples_load_and_survive_the_trip_to_a_step(path):
    spec = load_task(path).spec
    assert task_from(spec.model_dump(mode="json")).spec == spec


@pytest.mark.parametrize("keys", [LEAST, "name: a\ntask: interpret\ndata: {turns: t}\n"])
def test_a_command_and_a_step_which_gets_the_spec_as_json_agree_on_the_fingerprint(load, keys):
    spec = load(keys)
    assert task_from(spec.model_dump(mode="json")).spec.fingerprint == spec.fingerprint


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("https://me:hunter2@mlflow.internal", "leave the credentials out"),
        ("https://mlflow.internal?token=hunter2", "leave the credentials out"),
        ("mlflow.internal:5000", "http:// or https://"),
        ("sqlite:///mlflow.db", "http:// or https://"),
    ],
)
def test_mlflow_is_named_by_a_plain_url(load, url, message):
    with pytest.raises(Refusal, match=message) as refusal:
        load(f"{LEAST}tracking: {{mlflow: '{url}'}}")
    assert "hunter2" not in str(refusal.value)


def test_tracking_is_off_by_default_and_causes_no_retrain(load):
    tracked = load(LEAST + "tracking: {mlflow: 'http://mlflow.internal/#/experiments'}")
    assert (load(LEAST).tracking.mlflow, tracked.tracking.mlflow) == (
        None,
        "http://mlflow.internal",
    )
    assert tracked.fingerprint == load(LEAST).fingerprint

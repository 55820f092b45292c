"""The spec's JSON schema and its reference page."""

import json

import jsonschema
import pytest
import yaml

from askahead.starter.schema import reference, schema_text, spec_schema
from askahead.tasks.lookup import load_task
from testkit import ROOT


def test_the_published_schema_and_reference_are_current():
    """If not, run `make docs`."""
    assert (ROOT / "docs" / "askahead.schema.json").read_text() == schema_text()
    assert (ROOT / "docs" / "spec.md").read_text().endswith(reference())
    assert "|  |\n" not in reference()


@pytest.mark.parametrize(
    "path",
    sorted([*ROOT.glob("feature_specs/*.yaml"), *ROOT.glob("askahead/demo/*.yaml")]),
    ids=lambda p: p.stem,
)
def test_the_schema_takes_what_askahead_takes(path):
    spec, schema = yaml.safe_load(path.read_text()), spec_schema()
    jsonschema.validate(spec, schema)
    jsonschema.validate(json.loads(load_task(path).spec.model_dump_json()), schema)
    for slip in ({"drfit": {}}, {"training": {"device": "tpu"}}, {"model": {"preset": "huge"}}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(spec | slip, schema)

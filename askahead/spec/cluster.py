"""The spec's `cluster` section."""

from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from askahead.errors import did_you_mean
from askahead.spec.settings import Settings
from askahead.spec.steps import STEPS

_KUBERNETES_NAME = r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"


class Resources(Settings):
    cpu: int | None = Field(None, ge=1, le=1_024)
    """Cores."""
    memory_gb: int | None = Field(None, ge=1, le=16_384)
    """The most memory that the step may take."""


class ClusterSettings(Settings):
    target: Literal["kubeflow", "vertex"] | None = None
    """For `compile` and `schedule`. By default `vertex` with a gs:// store, else `kubeflow`."""
    registry: str | None = Field(None, pattern=r"^[\w.:/-]+$")
    """Where `make push` put the images."""
    tag: str | None = Field(None, pattern=r"^\w[\w.-]*$")
    """Of the images. By default askahead's version."""
    endpoint: str | None = None
    """The URL of the Kubeflow Pipelines or Vertex API. By default the SDK finds it."""
    namespace: str | None = Field(None, pattern=_KUBERNETES_NAME)
    """Your profile's, on a Kubeflow with several users."""
    secret: str | None = Field("askahead", pattern=_KUBERNETES_NAME)
    """The Kubernetes secret that steps take credentials from, if it exists; null for none."""
    pull_secret: str | None = Field(None, pattern=_KUBERNETES_NAME)
    """The Kubernetes secret for a private registry."""
    service_account: str | None = None
    """The identity that the steps run as. By default the cluster's."""
    project: str | None = None
    """On Google Cloud. By default that of your credentials."""
    region: str = Field("us-central1", pattern=r"^[a-z0-9-]+$")
    """Of Vertex."""
    pipeline_root: str | None = None
    """Where steps hand each other files. By default Kubeflow's own, or on Vertex in the store."""
    gpu: str | None = None
    """By default `nvidia.com/gpu`, or on Vertex `NVIDIA_TESLA_T4`."""
    resources: dict[str, Resources] = Field({})
    """By step, such as `{train: {cpu: 8, memory_gb: 32}}`."""

    @field_validator("resources")
    @classmethod
    def _known_steps(cls, resources: dict[str, Resources]) -> dict[str, Resources]:
        for step in resources.keys() - STEPS.keys():
            raise ValueError(f"unknown step '{step}'. {did_you_mean(step, STEPS)}")
        return resources

    @field_validator("endpoint")
    @classmethod
    def _plain_url(cls, endpoint: str | None) -> str | None:
        url = urlsplit(endpoint or "https://default")
        if url.scheme not in ("http", "https") or not url.hostname or url.username or url.query:
            raise ValueError("give an http:// or https:// URL, with no credentials in it")
        return endpoint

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
    """The number of CPU cores that the step gets. null keeps the step's default."""
    memory_gb: int | None = Field(None, ge=1, le=16_384)
    """The step's memory limit, in GB. null keeps the step's default."""


class ClusterSettings(Settings):
    target: Literal["kubeflow", "vertex"] | None = None
    """The service that `compile` and `schedule` are for. null means `vertex` with a gs:// store,
    and `kubeflow` otherwise."""
    registry: str | None = Field(None, pattern=r"^[\w.:/-]+$")
    """The container registry that `make push` sent the images to. With null, the nodes must
    already hold the images."""
    tag: str | None = Field(None, pattern=r"^\w[\w.-]*$")
    """The tag of the images. null means askahead's version number."""
    endpoint: str | None = None
    """The URL of the Kubeflow Pipelines or Vertex API. null lets the SDK find it."""
    namespace: str | None = Field(None, pattern=_KUBERNETES_NAME)
    """The Kubernetes namespace of your profile, on a multi-user Kubeflow. Leave it null on a
    single-user one."""
    secret: str | None = Field("askahead", pattern=_KUBERNETES_NAME)
    """The Kubernetes secret from which steps read credentials, if it exists. null means that no
    secret is read."""
    pull_secret: str | None = Field(None, pattern=_KUBERNETES_NAME)
    """The Kubernetes secret for pulling images from a private registry. null means none."""
    service_account: str | None = None
    """The service account that the steps run as. null means the cluster's default."""
    project: str | None = None
    """The Google Cloud project for Vertex. null means the project of your credentials."""
    region: str = Field("us-central1", pattern=r"^[a-z0-9-]+$")
    """The Google Cloud region in which Vertex runs the pipeline."""
    pipeline_root: str | None = None
    """The bucket prefix for the files that steps pass to each other. null means Kubeflow's own
    default, or on Vertex a folder in the store."""
    gpu: str | None = None
    """The accelerator type to request when `training.device` is `cuda`. null means
    `nvidia.com/gpu`, or on Vertex `NVIDIA_TESLA_T4`."""
    resources: dict[str, Resources] = Field({})
    """CPU cores and memory for individual steps, such as `{train: {cpu: 8, memory_gb: 32}}`.
    Other steps keep their defaults."""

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

"""The spec's `tracking` section."""

from urllib.parse import urlsplit

from pydantic import Field, field_validator

from askahead.spec.settings import Settings


class TrackingSettings(Settings):
    mlflow: str | None = None
    """The URL of an MLflow server that gets a copy of each run, and an entry in its registry for
    each version. null sends nothing."""
    name: str | None = Field(None, pattern=r"^\w[\w. -]*$", max_length=100)
    """The name of the experiment and of the registered model in MLflow. null means the spec's
    `name`. Two stores that share a server need different ones."""

    @field_validator("mlflow")
    @classmethod
    def _plain_url(cls, given: str | None) -> str | None:
        if given is None:
            return None
        url = urlsplit(given)
        if "@" in given or url.query:  # every run keeps a copy of the spec
            raise ValueError(
                "leave the credentials out, and put them in MLFLOW_TRACKING_USERNAME and "
                "MLFLOW_TRACKING_PASSWORD, or in MLFLOW_TRACKING_TOKEN"
            )
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
            raise ValueError("give the server's http:// or https:// URL")
        return given.partition("#")[0].rstrip("/")  # as it may be copied from a browser

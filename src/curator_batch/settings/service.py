"""`[schedule]` and `[model]`: the nightly service and the optional model."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, HttpUrl, SecretStr, model_validator

from curator_batch.settings.section import Section, TimeZone


def _validate_cron(cron: str) -> str:
    """Check only the field count. `curator enable` checks the rest with Prefect, which is slow to import."""
    if len(cron.split()) != 5:
        raise ValueError("write five fields: minute, hour, day of month, month, day of week")
    return cron


def _validate_url(url: SecretStr) -> SecretStr:
    try:
        return SecretStr(str(HttpUrl(url.get_secret_value())))
    except ValueError:
        raise ValueError("expected a URL that starts with http:// or https://") from None


def _validate_api_key(key: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]*", key.get_secret_value()):
        raise ValueError("contains whitespace or a character that is invalid in an HTTP header")
    return key


Cron = Annotated[str, AfterValidator(_validate_cron)]
SecretUrl = Annotated[SecretStr, AfterValidator(_validate_url)]


class Schedule(Section):
    cron: Cron = "0 2 * * *"
    """The cron expression of the sweep."""
    digest_cron: Cron = "0 6 * * 1"
    """The cron expression of each active department's knowledge digest."""
    time_zone: TimeZone = "UTC"
    """The IANA time zone of `cron` and `digest_cron`."""
    active_days: int = Field(30, ge=1, le=36500)
    """A department gets a digest while it has a run within this many days of its company's newest."""
    webhook_url: SecretUrl | None = None
    """Receives a JSON message when a flow fails, a source has no new runs or there are new proposals."""
    name: str = Field("curator", pattern=r"^[a-z0-9]+(-[a-z0-9]+)*$")
    """Names the work pool and the deployments. Each installation on one Prefect server needs its own."""
    port: int = Field(4277, ge=1, le=65535)
    """The loopback port of the Prefect server that `curator service` runs."""


class Model(Section):
    name: str | None = None
    """The model, as its server names it. It consolidates prompt edits and digests; `[curation]` lets it curate."""
    base_url: SecretUrl | None = None
    """The model's OpenAI-compatible endpoint, such as `http://127.0.0.1:8080/v1`."""
    api_key: Annotated[SecretStr, AfterValidator(_validate_api_key)] | None = None
    """The API key for `base_url`. Prefer the environment variable to the settings file."""
    weekly_cap_usd: float = Field(5, ge=0, allow_inf_nan=False)
    """The cost limit for any seven days. A call whose worst case could exceed it is not sent."""
    weekly_cap_tokens: int = Field(2_000_000, ge=0)
    """The token limit for any seven days, which also applies to a free model."""
    usd_per_million_tokens: tuple[Annotated[float, Field(ge=0, allow_inf_nan=False)], ...] | None = Field(
        None, min_length=2, max_length=2
    )
    """The prices of input and of output; by default the model's list price, else that of `reference_model`."""
    max_output_tokens: int = Field(2000, ge=1)
    """The output token limit of a consolidation, including reasoning. Longer cards are not consolidated."""
    timeout_seconds: float = Field(60, gt=0, allow_inf_nan=False)
    """The timeout for a consolidation request."""

    @model_validator(mode="after")
    def _require_base_url(self) -> Self:
        # With no default provider, text goes only to an address that the operator wrote.
        if self.name and not self.base_url:
            raise ValueError("a model needs base_url, the address of its OpenAI-compatible endpoint")
        return self

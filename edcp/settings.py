"""The base of every group of settings."""

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Immutable values that refuse an unknown key by its name."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

"""Every setting. Each is also the environment variable BETAHAT_<NAME>."""

import os
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Literal

from platformdirs import user_data_path
from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

PREFIX = "BETAHAT_"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    workers: PositiveInt = 1
    data_dir: Path = Field(default_factory=lambda: user_data_path("betahat"))
    database_url: SecretStr | None = None
    api_key: SecretStr | None = None
    read_key: SecretStr | None = None

    fit_workers: PositiveInt = Field(default_factory=lambda: min(max(os.cpu_count() or 1, 2), 4))
    fit_threads: PositiveInt = 1
    max_queue: int = Field(64, ge=0)
    max_fit_seconds: PositiveFloat = 3_600
    max_json_bytes: PositiveInt = 512 * 2**20
    max_upload_bytes: PositiveInt = 10 * 2**30
    idle_timeout_seconds: PositiveInt = 10
    body_timeout_seconds: PositiveFloat = 30
    drain_seconds: int = Field(25, ge=0)

    data_roots: Annotated[list[Path], NoDecode] = []
    dask_scheduler: str | None = None

    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @field_validator("data_roots", mode="before")
    @classmethod
    def _split_roots(cls, roots: Any) -> Any:
        return [root for root in roots.split(os.pathsep) if root] if isinstance(roots, str) else roots

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, folder: Path) -> Path:
        return folder.expanduser().resolve()


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False

"""The operator's settings, read and checked once."""

import difflib
import io
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

import platformdirs
from dotenv.parser import parse_stream
from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, SecretStr, ValidationError
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from bot import logs
from bot.clock.zones import find_zone
from catalog import Catalog
from memory.text import decode

ENV_FILE = ".env"
CATALOG_SETTINGS = (
    "REMEMBOT_API_BASE",
    "REMEMBOT_API_MODEL",
    "REMEMBOT_API_KEY",
    "REMEMBOT_DEFAULT_MODEL",
    "REMEMBOT_EMBEDDING_MODEL",
)


class SetupError(Exception):
    """The bot cannot start as it is set up. The message names the cause and the remedy."""


def _matching(pattern: str, remedy: str) -> BeforeValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value, re.ASCII):
            raise ValueError(remedy)
        return value

    return BeforeValidator(check)


def _expanded(path: Path) -> Path:
    try:
        return path.expanduser()
    except RuntimeError:
        raise ValueError("there is no such user; for your own home folder, start with ~/") from None


def _ids(value: str) -> frozenset[int]:
    words = re.split(r"[\s,;]+", value.strip("[], \t"))
    if not all(re.fullmatch(r"-?\d{1,18}", word) for word in words):
        raise ValueError("use numeric Telegram ids separated by commas, such as 1234,5678, not usernames")
    return frozenset(map(int, words))


Token = Annotated[SecretStr, _matching(r"\d+:[\w-]+", "copy it whole from @BotFather; it looks like 1234:AbCd")]
ApiUrl = Annotated[
    str,
    _matching(r"https?://[^\s/]+/?", "give a scheme and host without /bot, such as http://localhost:8081"),
    AfterValidator(lambda url: url.rstrip("/")),
]
WebhookUrl = Annotated[str, _matching(r"https?://\S+", "give an address such as https://example.org/hook")]
WebhookSecret = Annotated[SecretStr, _matching(r"[\w-]{1,256}", "use 1 to 256 letters, digits, _ or -")]
Port = Annotated[int, Field(ge=1, le=65535)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Amount = Annotated[float, Field(ge=0)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        alias_generator=lambda name: name.upper() if name.startswith("telegram_") else f"REMEMBOT_{name.upper()}",
        case_sensitive=True,
        extra="ignore",
        frozen=True,
        validate_default=False,
    )

    telegram_bot_token: Token | None = None
    telegram_api_url: ApiUrl = "https://api.telegram.org"
    data_dir: Annotated[Path, AfterValidator(_expanded)] = platformdirs.user_data_path("remembot")
    admins: Annotated[frozenset[int], PlainValidator(_ids)] = frozenset()
    allowed_users: Annotated[
        frozenset[int] | Literal["*"], PlainValidator(lambda value: value if value == "*" else _ids(value))
    ] = frozenset()
    premium_for_all: bool = False
    timezone: Annotated[ZoneInfo, PlainValidator(find_zone)] = ZoneInfo("UTC")
    persona: Annotated[str, Field(max_length=4000)] = ""
    idle_minutes: Positive = 30
    session_tokens: Annotated[int, Field(ge=500)] = 8000
    keep_days: Positive | None = None
    messages_per_minute: Annotated[int, Field(ge=1)] = 60
    user_daily_budget: Amount = 1
    daily_budget: Amount = 10
    send_rate: Amount = 1
    webhook_url: WebhookUrl | None = None
    webhook_secret: WebhookSecret | None = None
    webhook_host: str = "127.0.0.1"
    webhook_port: Port = 8080
    health_host: str = "127.0.0.1"
    health_port: Port | None = None
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"

    @classmethod
    def settings_customise_sources(
        cls, settings_cls: type[BaseSettings], init_settings: PydanticBaseSettingsSource, *_: Any, **__: Any
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """`load` merges the sources itself, because the catalog reads its keys from the same ones."""
        return (init_settings,)


NAMES = (*(str(field.alias) for field in Settings.model_fields.values()), *CATALOG_SETTINGS)


@dataclass(frozen=True)
class Config:
    settings: Settings
    variables: Mapping[str, str]

    def __repr__(self) -> str:
        return f"Config({self.settings!r})"

    def catalog(self) -> Catalog:
        catalog = Catalog.load(self.variables, self.settings.data_dir)
        logs.hide(catalog.secrets)
        return catalog


def load() -> Config:
    """From the environment, then ./.env, then the .env in the data folder that the first run writes."""
    given = _read_file(Path(ENV_FILE)) | _cleaned(os.environ)
    folder = configure(given).settings.data_dir
    if any(map(os.path.isfile, (folder, *folder.parents))):
        raise SetupError(f"There is a file in the way of {folder}. Set REMEMBOT_DATA_DIR to a folder.")
    return configure(_read_file(folder / ENV_FILE) | given)


def configure(variables: Mapping[str, str]) -> Config:
    values: dict[str, Any] = {name: variables[name] for name in NAMES if name in variables}
    try:
        settings = Settings(**values)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        remedy = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        raise SetupError(f"{problem['loc'][0]} is not valid: {remedy.rstrip('.')}.") from None
    logs.hide(value.get_secret_value() for _, value in settings if isinstance(value, SecretStr))
    return Config(settings, variables)


def _cleaned(variables: Mapping[str, str]) -> dict[str, str]:
    return {name.upper(): value.strip() for name, value in variables.items() if value.strip()}


def _read_file(path: Path) -> dict[str, str]:
    try:
        content = decode(path.read_bytes()) if path.is_file() else ""
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not text"
        raise SetupError(f"Cannot read {path}: {cause}. Save it as UTF-8 text that this account can read.") from None
    variables = {}
    for line in parse_stream(io.StringIO(content)):
        written = line.original.string
        number = line.original.line + written[: len(written) - len(written.lstrip())].count("\n")
        if line.error or (line.key and line.value is None):
            raise SetupError(f"{path}, line {number}: write each setting as NAME=value, with quotes closed.")
        if line.key and line.value:
            name = line.key.upper()
            if name.startswith("REMEMBOT_") and name not in NAMES:
                nearest = difflib.get_close_matches(name, NAMES, n=1, cutoff=0)[0]
                raise SetupError(f"{path}, line {number}: there is no setting {name}. Did you mean {nearest}?")
            variables[name] = line.value
    return _cleaned(variables)

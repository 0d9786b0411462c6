import os
import re

import pytest

from bot import settings
from bot.settings import Settings, SetupError
from tests.harness import ROOT

CLEAN = "TELEGRAM_BOT_TOKEN=12:abc\nREMEMBOT_ADMINS=1,2\nREMEMBOT_PERSONA=Tú eres piñata $HOME\nGROQ_API_KEY=k1\n"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in os.environ:
        if name.upper().startswith(("REMEMBOT_", "TELEGRAM_")) or name.upper().endswith(("_KEY", "_BASE")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("REMEMBOT_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\n", "  \n\n# note\n").encode(),
        CLEAN.replace("=", " = ").replace("1,2", "1, 2,").encode(),
        re.sub(r"(?m)^(\w+)=(.*)$", r'export \1="\2"', CLEAN).encode(),
        re.sub(r"(?m)^\w+", lambda name: name[0].lower(), CLEAN).encode(),
    ],
)
def test_env_file_is_read_as_people_save_it(home, saved):
    (home / ".env").write_bytes(saved)
    config = settings.load()
    assert config.settings.telegram_bot_token.get_secret_value() == "12:abc"
    assert config.settings.admins == {1, 2}
    assert config.settings.persona == "Tú eres piñata $HOME"
    assert config.catalog().gateways["groq"].key == "k1"


def test_environment_outranks_the_local_file_which_outranks_the_saved_one(home, monkeypatch):
    (home / "data").mkdir()
    (home / "data/.env").write_text("REMEMBOT_ADMINS=1\nREMEMBOT_PERSONA=saved\nREMEMBOT_KEEP_DAYS=3\n")
    (home / ".env").write_text("REMEMBOT_ADMINS=2\nREMEMBOT_PERSONA=local\nREMEMBOT_KEEP_DAYS=\n")
    monkeypatch.setenv("REMEMBOT_ADMINS", "3")
    loaded = settings.load().settings
    assert (loaded.admins, loaded.persona, loaded.keep_days) == ({3}, "local", 3)


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("TELEGRAM_BOT_TOKEN=hunter2hunter2", "TELEGRAM_BOT_TOKEN is not valid: copy it whole from @BotFather"),
        ("TELEGRAM_API_URL=https://example.org/bot", "without /bot"),
        ("REMEMBOT_PREMIUM_FOR_ALL=maybe", "it should be a valid boolean"),
        ("REMEMBOT_ADMINS=@an", "numeric Telegram ids"),
        ("REMEMBOT_ALLOWED_USERS=*,7", "numeric Telegram ids"),
        ("REMEMBOT_TIMEZONE=Atlantis", "REMEMBOT_TIMEZONE is not valid"),
        ("REMEMBOT_IDLE_MINUTES=0", "it should be greater than 0"),
        ("REMEMBOT_DAILY_BUDGET=nan", "REMEMBOT_DAILY_BUDGET is not valid"),
        ("REMEMBOT_HEALTH_PORT=http", "it should be a valid integer"),
        ("REMEMBOT_WEBHOOK_SECRET=hunter2 hunter2", "letters, digits"),
        ("REMEMBOT_ADMIN=1", "line 3: there is no setting REMEMBOT_ADMIN. Did you mean REMEMBOT_ADMINS?"),
        ("GROQ_API_KEY: hunter2", "line 3: write each setting as NAME=value"),
        ('GROQ_API_KEY="hunter2', "line 3: write each setting as NAME=value"),
        ("hunter2", "line 3: write each setting as NAME=value"),
    ],
)
def test_bad_setting_is_named_in_one_line_without_its_value(home, line, told):
    (home / ".env").write_text(f"REMEMBOT_PERSONA=kind\n\n{line}\n")
    with pytest.raises(SetupError) as raised:
        settings.load()
    assert told in str(raised.value)
    assert "\n" not in str(raised.value) and "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("path", "pattern"),
    [(".env.example", r"(?m)^(?:# )?([A-Z_]+)=(.*)$"), ("docs/settings.md", r"(?m)^\| `([A-Z_]+)` \| `?([^`| ]*)")],
)
def test_every_setting_is_documented_with_its_real_default(path, pattern):
    documented = dict(re.findall(pattern, (ROOT / path).read_text("utf-8")))
    keys = {gateway.key_variable for gateway in settings.load().catalog().gateways.values()}
    assert set(documented) == {*settings.NAMES, *keys}

    defaults = settings.configure({}).settings
    assert settings.configure({k: v for k, v in documented.items() if v}).settings.model_dump() == defaults.model_dump()
    stated = [field.alias for name, field in Settings.model_fields.items() if field.default and name != "data_dir"]
    assert all(documented[name] for name in stated)


def test_the_template_works_as_it_is(home):
    (home / ".env").write_bytes((ROOT / ".env.example").read_bytes())
    assert settings.load().settings.telegram_bot_token is None

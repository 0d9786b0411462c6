import asyncio
import os
import pty
import re
import signal
import stat
import termios
from contextlib import suppress

import pytest

from tests.fakes.models import error, save_memory
from tests.harness import eventually

NOTHING_SET = dict.fromkeys(("TELEGRAM_BOT_TOKEN", "REMEMBOT_ADMINS", "REMEMBOT_ALLOWED_USERS", "GROQ_API_KEY"))


class Screen:
    def __init__(self):
        self.master, self.device = pty.openpty()
        os.set_blocking(self.master, False)
        self.shown, self._read = "", 0

    async def expect(self, pattern):
        def look():
            with suppress(BlockingIOError):
                self.shown += os.read(self.master, 65536).decode()
            return re.compile(pattern).search(self.shown, self._read)

        found = await eventually(look, 60)
        self._read = found.end()
        return found

    async def answer(self, question, text):
        await self.expect(question)
        os.write(self.master, f"{text}\n".encode())


async def test_first_run_checks_and_saves_the_answers_and_its_link_makes_one_admin(process, telegram, models):
    process.use("groq")
    screen = Screen()
    terminal = dict.fromkeys(("stdin", "stdout", "stderr"), screen.device)
    process.process = await process.spawn(variables=NOTHING_SET, start_new_session=True, **terminal)

    await screen.answer("Bot token: ", "123456789:wrong")
    await screen.expect("Telegram refused")
    await screen.answer("Bot token: ", f" {telegram.token} ")
    await screen.answer("Provider key: ", "gsk_wrong key")
    await screen.expect("holds a space")
    await screen.answer("Provider key: ", "gsk_wrong")
    await screen.expect("refuses the key")
    await screen.answer("Provider key: ", models.key("groq"))
    await screen.answer("Whose key", "Groq")
    code = (await screen.expect(rf"https://t\.me/{telegram.username}\?start=([\w-]+)\s"))[1]

    owner, second = telegram.private(21), telegram.private(22)
    assert "You are now this bot's admin" in (await owner.ask(f"/start {code}")).text
    assert "admins can read" in (await owner.reply()).text
    assert (await owner.ask("hi")).text == "Hello from the model."
    assert "private" in (await second.ask(f"/start {code}")).text

    saved = process.data / ".env"
    assert telegram.token in saved.read_text() and "wrong" not in saved.read_text()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (process.data, saved)] == [0o700, 0o600]
    assert telegram.token not in screen.shown and models.key("groq") not in screen.shown
    assert await process.stop() == 0

    await process.start(**NOTHING_SET)
    assert "admin" in (await owner.ask("/users")).text
    assert "t.me" not in process.log


@pytest.mark.parametrize(
    ("variables", "toml", "told"),
    [
        (NOTHING_SET, None, "Missing TELEGRAM_BOT_TOKEN (from @BotFather) and a model provider's key"),
        ({"TELEGRAM_BOT_TOKEN": "123456789:wrong_wrong_wrong"}, None, "Telegram refused TELEGRAM_BOT_TOKEN"),
        ({"REMEMBOT_ADMINS": "an"}, None, "REMEMBOT_ADMINS is not valid"),
        ({"REMEMBOT_DEFAULT_MODEL": "nope"}, None, "REMEMBOT_DEFAULT_MODEL"),
        ({"REMEMBOT_DATA_DIR": __file__}, None, "Set REMEMBOT_DATA_DIR"),
        ({"REMEMBOT_DATA_DIR": "~no-such-user/data"}, None, "start with ~/"),
        ({}, "[models.x\n", "models.toml"),
    ],
)
async def test_without_a_terminal_a_bad_start_ends_in_one_line(process, variables, toml, told):
    process.use("groq")
    if toml:
        process.data.mkdir()
        (process.data / "models.toml").write_text(toml)
    process.process = await process.spawn(variables=variables, stderr=asyncio.subprocess.PIPE)
    _, said = await process.process.communicate()
    assert process.process.returncode == 1
    assert told in said.decode()
    assert said.count(b"\n") == 1 and b"wrong" not in said


async def test_terminal_chat_has_the_same_turn_commands_and_memory_without_a_token(process, models):
    models.script("claude-sonnet-5-5", "Bees are\x1b[2J fine.", error(400))
    models.script("gpt-oss-120b", save_memory("Talked about bees.", ["Keeps bees in Porto"]))
    typed = "I keep bees in Porto\r\n\r\nand?\n/model\n1\n/new\n"

    status, shown, err = await process.cli("chat", stdin=typed, TELEGRAM_BOT_TOKEN=None)

    assert (status, err) == (0, "")
    assert shown.startswith("Bees are[2J fine.\n")
    assert "Answered by Claude Sonnet 4.6" in shown
    assert shown.endswith("This chat now uses Claude Haiku 5.5.\nNew session started.\n")
    assert "- Keeps bees in Porto" in process.file(0, "MEMORY.md").read_text()
    assert process.entries(0) == ["Talked about bees."]
    assert not process.telegram.calls


async def test_terminal_chat_streams_edits_lines_and_leaves_the_terminal_as_it_was(process, models):
    screen = Screen()
    before = termios.tcgetattr(screen.device)
    terminal = dict.fromkeys(("stdin", "stdout", "stderr"), screen.device)
    process.process = await process.spawn("chat", start_new_session=True, **terminal)

    await screen.answer("> ", "bes\x02e")  # Ctrl-B moves one character back.
    await screen.expect(r"Hello from the model\.\s+(\x1b\S*)?> ")
    process.process.send_signal(signal.SIGINT)

    assert await process.process.wait() == 1
    assert models.calls[-1].last.endswith("\nbees")
    assert termios.tcgetattr(screen.device) == before
    assert screen.shown.count("Hello from the model.") == 1

import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

from tests import samples
from tests.harness import ROOT


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


async def test_the_wheel_runs_outside_the_checkout_with_its_packaged_data(process, models, chat, tmp_path):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    tops = {name.partition("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert {top for top in tops if not top.endswith(".dist-info")} == {"bot", "memory", "catalog"}

    # The dependencies are borrowed from this environment; its link to the checkout is not.
    venv.create(tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", wheel)
    packages = Path(run(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip())
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert run(python, "-c", "import bot; print(bot.__file__)", cwd=tmp_path).startswith(str(packages))

    await process.start(command=[tmp_path / "venv/bin/remembot"])
    assert "Asia/Ho_Chi_Minh" in (await chat.ask("/timezone Da Nang")).text
    chat.document(samples.pdf("The hive stands by the well."), "hive.pdf")
    assert (await chat.reply(timeout=60)).text == "Hello from the model."
    assert "The hive stands by the well." in models.calls[-1].last
    await chat.ask("/new")
    await process.settled()
    assert process.entries() == ["Talked about a few things."]


def test_the_demo_shows_four_failures_one_save_and_both_files():
    shown = run(sys.executable, "-m", "tests.demo", cwd=ROOT)
    assert "scripted servers" in shown
    assert (shown.count("failed ("), shown.count("verified and saved")) == (4, 1)
    assert "- An is allergic to sesame" in shown
    assert "] An described three beehives" in shown

import os
import runpy
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import pyrltab as rl

ROOT = Path(__file__).resolve().parent.parent
BUILT = Path(rl.get_include()).parent


def test_github_runs_the_workflow_that_is_shown():
    assert (ROOT / ".github/workflows/wheels.yml").read_text() == (ROOT / "wheels.yml").read_text()


@pytest.mark.parametrize(
    ("platform", "archflags", "avx2_flag"),
    [
        ("linux-x86_64", "", "-fno-math-errno -mavx2"),
        ("linux-aarch64", "-arch x86_64", None),
        ("win-amd64", "", "/arch:AVX2"),
        ("win-arm64", "", None),
        ("macosx-11.0-arm64", "", None),
        ("macosx-10.13-universal2", "", "-Xarch_x86_64 -mavx2"),
        ("macosx-10.13-universal2", "-arch arm64", None),
        ("macosx-11.0-arm64", "-arch x86_64", "-Xarch_x86_64 -mavx2"),
        ("macosx-11.0-arm64", "-arch arm64 -arch x86_64", "-Xarch_x86_64 -mavx2"),
    ],
)
def test_each_target_gets_the_lanes_that_it_can_run(platform, archflags, avx2_flag, monkeypatch):
    monkeypatch.chdir(ROOT)
    setup = runpy.run_path("setup.py")
    monkeypatch.setattr(sysconfig, "get_platform", lambda: platform)
    monkeypatch.setenv("ARCHFLAGS", archflags)
    tiers = {
        module.name.removeprefix("pyrltab._lanes_")
        for module in setup["extensions"]()
        if "lanes" in module.name
    }
    assert tiers == ({"baseline"} if avx2_flag is None else {"baseline", "avx2", "avx512"})
    if avx2_flag is not None:
        family = "msvc" if platform.startswith("win") else "unix"
        assert avx2_flag in " ".join(setup["compile_flags"]("_lanes_avx2", family))
        assert "avx" not in " ".join(setup["compile_flags"]("_lanes_baseline", family)).lower()


@pytest.fixture
def checkout(tmp_path):
    shutil.copytree(
        BUILT, tmp_path / "pyrltab", ignore=shutil.ignore_patterns("*.so", "*.pyd", "__pycache__")
    )
    return tmp_path


def run_in(checkout, *arguments):
    paths = str(BUILT.parent), sysconfig.get_path("platlib")
    settings = os.environ | {"PYTHONPATH": os.pathsep.join(paths), "PYTHONSAFEPATH": ""}
    command = [
        sys.executable,
        "-S",
        *arguments,
    ]  # an editable install would find its extensions from anywhere
    return subprocess.run(command, cwd=checkout, env=settings, capture_output=True, text=True)


def test_an_unbuilt_checkout_stands_aside_for_its_installed_copy(checkout):
    done = run_in(checkout, "-c", "import pyrltab as rl; rl.TD(gamma=1); print(rl.get_include())")
    assert done.stdout.strip() == rl.get_include(), done.stderr


def test_an_edited_checkout_never_runs_the_installed_code_in_silence(checkout):
    with (checkout / "pyrltab/errors.py").open("a") as file:
        file.write("EDITED = True\n")
    assert "hides the installed one" in run_in(checkout, "-c", "import pyrltab").stderr


def test_a_checkout_that_was_never_installed_says_how_to_build(checkout):
    assert "pip install -e ." in run_in(checkout, "-ES", "-c", "import pyrltab").stderr

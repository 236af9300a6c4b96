"""The architecture page's new rule is built, in a copy of the source, from the page's own three pieces."""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import pyrltab as rl

ROOT = Path(__file__).resolve().parent.parent
PIECES = re.findall(
    r"```(?:cython|py)\n(.*?)```", (ROOT / "docs/architecture.md").read_text("utf-8"), re.DOTALL
)

BUILD = """
import runpy, pathlib, setuptools, Cython.Build
setup = runpy.run_path("setup.py")
runpy.run_path("src/engine/generate.py")["generate"](pathlib.Path("generated"))
engine = [each for each in setup["extensions"]() if each.name == "pyrltab._engine"]
engine[0].extra_compile_args = ["-O0", "-g0"]
paths, directives = [*setup["AREAS"], "generated", "."], setup["DIRECTIVES"]
modules = Cython.Build.cythonize(engine, include_path=paths, compiler_directives=directives)
setuptools.setup(ext_modules=modules, packages=[], script_args=["build_ext", "--inplace"])
"""
USE = """
import numpy as np, pyrltab as rl
from pyrltab.agents.control import Momentum

agent = Momentum(gamma=1, alpha=0.5, friction=0.25, states="any", n_actions=1)
for _ in range(2):
    agent.update("a", 0, 8.0, "b", True)
    agent.save("file")
    agent = rl.load("file")
assert agent.value("a") == 4 + (2 + 0.25 * 4)

cliff, agent = rl.envs.CliffWalking(), Momentum(gamma=0.9)
result = rl.sweep(agent, cliff, grid={"friction": [0, 0.5]}, runs=3, steps=900, keep_tables=True)
for single, at in (rl.QLearning(gamma=0.9), 0), (agent, 1):
    single = single.fresh(seed=int(result.seeds[2]))
    single.learn(cliff, steps=900)
    assert np.allclose(single.q, result.tables[at, 2])
try:
    Momentum(gamma=1, friction=2)
except ValueError as error:
    print(error)
"""


def run(code, folder):
    settings = os.environ | {"PYTHONPATH": str(folder), "CFLAGS": "", "LDFLAGS": ""}
    return subprocess.run(
        [sys.executable, "-c", code], cwd=folder, env=settings, capture_output=True, text=True
    )


@pytest.mark.skipif(
    sys.platform == "win32" or "LD_PRELOAD" in os.environ, reason="needs a plain Unix compiler"
)
def test_a_rule_takes_one_file_one_declaration_and_one_class(tmp_path):
    rule, declaration, agent = map(textwrap.dedent, PIECES)
    shutil.copytree(ROOT / "src", tmp_path / "src")
    shutil.copytree(Path(rl.get_include()).parent, tmp_path / "pyrltab")
    shutil.copy(ROOT / "setup.py", tmp_path)
    registry = tmp_path / "pyrltab/_registry/__init__.py"
    imports = "from .common import PAIRS\nfrom .schema import Family, Field\n"
    registry.write_text(registry.read_text().replace("_RULES = (\n", f"{imports}_RULES = (\n{declaration},"))
    with (tmp_path / "pyrltab/agents/control.py").open("a") as file:
        file.write(agent)

    (tmp_path / "src/engine/rules/momentum.pxi").write_text(rule)
    built = run(BUILD, tmp_path)
    assert built.returncode == 0, built.stderr
    used = run(USE, tmp_path)
    assert used.stdout.startswith("friction must be"), used.stderr


def test_a_class_whose_rule_is_not_declared_fails_at_import():
    with pytest.raises(TypeError, match="registry lacks"):
        type("Stray", (rl.ControlAgent,), {"__module__": "pyrltab.agents.control", "_rule": "stray"})

"""Completion, through the script that bash is given."""

import os
import shutil
import subprocess
import sys

import pytest

SCRIPT = """
eval "$(_BENCH_COMPLETE=bash_source bench)"
COMP_WORDS=(bench "$@") COMP_CWORD=$#
_bench_completion bench
echo "${COMPREPLY[@]}"
"""


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("ru", "run"),
        ("run --suite to", "toy"),
        ("run --suite = to", "toy"),
        ("run --suite mi", "mine.toml"),
        ("run --suite toy --size sm", "smoke"),
        ("run --suite toy --only d", "dataset= defense="),
        ("run --suite toy --only def", "defense=none defense=shift"),
        # Bash makes a word of each `=`.
        ("run --suite toy --only defense =", "none shift"),
        ("run --suite mine.toml --only budget = 1 --only attack = push,g", "push,gradient"),
        ("new toy d", "dataset defense"),
        ("data show toy r", "ramp"),
    ],
)
def test_bash_completes_installed_names(lab, words, offered):
    lab.suite("")
    lab.write("bin/bench", f'#!/bin/sh\nexec "{sys.executable}" -m bench "$@"\n').chmod(0o755)
    path = {"PATH": f"{lab.folder / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    command = ["bash", "-c", SCRIPT, "bash", *words.split()]
    assert subprocess.check_output(command, env=os.environ | path, text=True).strip() == offered

"""`bench run --debug` computes one cell in the command's own process."""

import os
import shlex
import subprocess

PROBE = """
    import os

    def probe(margins):
        print("process", os.getpid())
        return margins + 0.1

    def flaky(margins):
        if margins[0] < 0.3:
            raise ValueError("-".join(["Jane", "Doe"]))
        return margins

    def paused(margins):
        secret = 6 * 7
        breakpoint()
        return margins
"""
SUITE = 'seeds = 3\naxes = {defense = ["none", "shift"], metric = "accuracy"}'


def test_it_gives_the_runs_own_number_and_stores_nothing(lab):
    lab.install("acme", PROBE, defense=["probe"])
    suite = lab.suite(SUITE)
    first = lab.run(suite, "--debug", "defense=probe,seed=2").stdout
    assert not lab.out.exists()
    lab.run(suite)
    assert lab.facts["cells"]["reused"] == 0
    (row,) = lab.rows(defense="probe", seed="2")
    assert first == f"process {os.getpid()}\naccuracy: {row['value']}\n"
    # The plugin that is named is called although its result is stored, and an earlier stage's is not.
    assert f"process {os.getpid()}" in lab.run(suite, "--only", "defense=probe", "--debug").stdout
    assert "process" not in lab.run(suite, "--debug", "defense=probe,metric=accuracy").stdout
    assert "unknown seed '7'" in lab.run(suite, "--debug", "seed=7", status=2).stderr
    assert "did you mean 'defense'" in lab.run(suite, "--debug", "defence=probe", status=2).stderr


def test_a_failed_run_prints_the_command_that_shows_what_it_withholds(lab):
    domain = lab.site / "toylab" / "domain.py"
    domain.write_text(domain.read_text().replace("    describe=", "    confidential=True,\n    describe="))
    lab.install("acme", PROBE, defense=["flaky"])
    failed = lab.run(lab.suite(SUITE), "--seeds", 12, status=1)
    assert "Jane-Doe" not in failed.output
    assert lab.statuses("defense")["flaky"] == {"ok", "failed"}
    (command,) = (line for line in failed.stderr.splitlines() if "--debug" in line)
    shown = lab.bench(*shlex.split(command)[1:], status=1).stderr
    assert "may quote the data" in shown
    assert "in flaky" in shown
    assert "ValueError: Jane-Doe" in shown


def test_it_shows_why_a_plugin_cannot_be_imported(lab):
    lab.install("acme", "x = 1 / 0", defense=["broken"])
    assert "x = 1 / 0" in lab.run(lab.suite(SUITE), "--debug", "defense=broken", status=1).stderr


def test_a_breakpoint_stops_in_the_plugin(lab):
    lab.install("acme", PROBE, defense=["paused"])
    arguments = ["-m", "bench", "run", "--suite", lab.suite(SUITE), "--debug", "defense=paused"]
    with lab.start(*arguments, stdin=subprocess.PIPE) as process:
        output, _ = process.communicate("p secret\ncontinue\n")
    assert "(Pdb) 42" in output
    assert "accuracy: " in output

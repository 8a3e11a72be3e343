"""Prints the `sh` blocks of Markdown files as one script, at smoke size and on embedded data."""

import re
import sys
from pathlib import Path

# What .ci/run does anyway, and what is for a terminal or needs an address.
SKIPPED = re.compile(r"make |python -m venv |pip install -c |pip install .*git\+|eval ")


def commands(page: str) -> list[str]:
    blocks = re.findall(r"^```sh\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    lines = [re.sub(r"\s+# .*", "", line) for block in blocks for line in block.replace("\\\n", "").splitlines()]
    return [affordable(line) for line in lines if not SKIPPED.match(line)]


def affordable(command: str) -> str:
    if "--size" not in command:
        command = command.replace("bench run ", "bench run --size smoke ")
    return command.replace("--size smoke", "--size smoke --seeds 1 --set targets=5").replace(
        "dataset=cora", "dataset=digits"
    )


if __name__ == "__main__":
    for path in sys.argv[1:]:
        print(*commands(Path(path).read_text("utf-8")), sep="\n")

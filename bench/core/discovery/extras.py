"""The libraries behind a package's extras: whether they are installed, and the command that installs them."""

import re
import shlex
from collections.abc import Iterable
from importlib import metadata

_REQUIREMENT = re.compile(r"(?P<name>[\w.-]+)\s*(?:\[(?P<extras>.*?)\])?[^;]*")


def requirements(package: str, extras: Iterable[str]) -> dict[str, str]:
    """What the extras add, by distribution. Those with a further condition, such as a platform, are left out."""
    found: dict[str, str] = {}
    wanted = {f"extra=={extra}" for extra in extras}
    for line in (metadata.requires(package) or ()) if wanted else ():
        if re.sub(r"""[\s'"]""", "", line.partition(";")[2]) in wanted and (match := _REQUIREMENT.match(line)):
            if match["name"] == package:
                found |= requirements(package, (match["extras"] or "").split(","))
            else:
                found[match["name"]] = match[0].strip()
    return found


def are_installed(package: str, extras: Iterable[str]) -> bool:
    return all(any(metadata.distributions(name=name)) for name in requirements(package, extras))


def install_hint(package: str, extras: Iterable[str]) -> str:
    """The command names the libraries, since an index may hold another package under this one's name, or none."""
    extra = f"{package}[{','.join(extras)}]"
    libraries = shlex.join(requirements(package, extras).values()) or shlex.quote(extra)
    return f"to get the extra {extra}, run pip install {libraries}"

"""The parts of run.json that say how the numbers were made and how to read them."""

import math
import os
import platform
from collections import defaultdict
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil

from bench.core.execution.scores import measures_of
from bench.core.execution.slots import Capacity
from bench.core.execution.worker import peak_bytes
from bench.core.planning.catalog import Method
from bench.core.task import Task


def plugins(methods: list[Method]) -> dict[str, dict[str, Any]]:
    versions = {package: metadata.version(package) for package in {method.plugin.package for method in methods}}
    found: dict[str, dict[str, Any]] = defaultdict(dict)
    for method in methods:
        description = method.description
        found[method.plugin.kind][method.name] = {
            "package": f"{method.plugin.package} {versions[method.plugin.package]}",
            "summary": description.summary,
            "code": method.code,
            "parameters": {name: setting.default for name, setting in description.parameters.items()} | method.params,
            "files": {} if method.problem else method.files,
            "threat": description.declaration.threat,
            "control": description.declaration.control,
        }
    return dict(found)


def measures(methods: list[Method]) -> dict[str, dict[str, Any]]:
    return {
        name: asdict(measure)
        | {
            "range": [bound if math.isfinite(bound) else None for bound in measure.range],
            "summary": measure.summary or method.description.summary,
        }
        for method in methods
        if method.plugin.kind == "metric"
        for name, measure in measures_of(method.name, method.description.declaration).items()
    }


def versions(libraries: dict[str, str]) -> dict[str, str]:
    ours = {"python": platform.python_version(), "trustbench": metadata.version("trustbench")}
    return ours | dict(sorted(libraries.items()))


def hardware(capacity: Capacity) -> dict[str, Any]:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return {
        "system": f"{platform.system()} {platform.machine()}",
        "processor": names[0] if names else platform.processor(),
        "cores": os.cpu_count(),
        "memory_gb": round(psutil.virtual_memory().total / 1e9, 1),
        **asdict(capacity),
    }


def cost(ran: list[Task], seconds: float) -> dict[str, Any]:
    stages: dict[str, float] = defaultdict(float)
    peaks = [peak_bytes()]
    for task in ran:
        assert task.outcome
        stages[task.stage] += task.outcome.seconds
        peaks.append(task.outcome.peak_bytes)
    return {
        "seconds": round(seconds, 1),
        "task_seconds": {stage: round(total, 1) for stage, total in stages.items()},
        "peak_process_mb": round(max(peaks) / 1e6),
    }

"""Where public files are published."""

from bench.core.data import DataFile


def github(repository: str, path: str) -> str:
    return f"https://raw.githubusercontent.com/{repository}/HEAD/{path}"


def weights(name: str, sha256: str, url: str) -> DataFile:
    return DataFile(f"iqa/weights/{name}", sha256, url)


def timm_weights(model: str, revision: str, sha256: str, file: str = "model.safetensors") -> DataFile:
    return weights(f"{model}.safetensors", sha256, f"https://huggingface.co/timm/{model}/resolve/{revision}/{file}")

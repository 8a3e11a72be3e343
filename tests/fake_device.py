"""A stand-in for a CUDA card, so that code for `device="cuda"` is tested on a machine without one.

    with fake_device.card() as card:
        result = train(device="cuda")
    assert card.calls["conv2d"]

Tensors stay in main memory, so results are the CPU's. Those on the card say so through `.device` and, as on a real
one, refuse to mix with others, to take a CPU generator, or to become arrays. Nothing is left behind on exit.

It cannot show a card's rounding, memory limit, speed or missing kernels, and it does not check inside a backward pass
or TorchScript. Load weights on the CPU and move them: `map_location="cuda"` and a default device are not imitated.
"""

import os
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

NAME = "Stand-in card"
MEMORY = 16 * 2**30
_CARD = torch.device("cuda", 0)
_MOVES = {Tensor.to, Tensor.cuda, Tensor.cpu, Tensor.type_as}
# These take tensors from anywhere, and leave each where it is.
_ACROSS = {Tensor.copy_, Tensor.data.__set__, torch._has_compatible_shallow_copy_type}
_GENERATOR = torch.Generator


@contextmanager
def card():
    """Makes `cuda` work in this thread. The value's `calls` counts the operations on the card by name,
    and its `transfers` the arrays that were copied to it or from it.
    """
    properties = SimpleNamespace(name=NAME, total_memory=MEMORY)
    with (
        mock.patch("torch.cuda.get_device_name", return_value=NAME),
        mock.patch("torch.cuda.get_device_properties", return_value=properties),
        mock.patch("torch.cuda.get_rng_state"),
        mock.patch("torch.cuda.set_rng_state"),
        mock.patch("torch.Generator", _Generator),
        _Card() as mode,
    ):
        yield mode


def in_workers(monkeypatch, folder):
    """Gives a card to every Python process that the test starts from now on, such as the workers of `bench.run`."""
    (folder / "sitecustomize.py").write_text("import fake_device\n(card := fake_device.card()).__enter__()\n")
    monkeypatch.setenv("PYTHONPATH", f"{folder}{os.pathsep}{Path(__file__).parent}", prepend=os.pathsep)
    # A worker takes its import path from its parent.
    monkeypatch.syspath_prepend(Path(__file__).parent)


class _Generator(_GENERATOR):
    def __new__(cls, device="cpu"):
        generator = super().__new__(cls)
        generator.on_card = _is_card(device)
        return generator

    @property
    def device(self):
        return _CARD if self.on_card else torch.device("cpu")


class _Card(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.calls, self.transfers = Counter(), 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if set(types) - {Tensor} and torch._C._is_torch_function_enabled():
            # A subclass goes first, and the operations that it makes come back here.
            return NotImplemented
        if function in _ACROSS:
            return function(*args, **kwargs)
        if function in _MOVES:
            result = _moved(function, *args, **kwargs)
            self.transfers += _on_card(result) != _on_card(args[0])
            return result
        tensors = _tensors((args, kwargs))
        on_card = any(map(_on_card, tensors))
        if on_card and function in (Tensor.device.__get__, Tensor.is_cuda.__get__, Tensor.is_cpu.__get__):
            return _CARD if function == Tensor.device.__get__ else function == Tensor.is_cuda.__get__
        if on_card and function in (Tensor.numpy, Tensor.__array__) and not kwargs.get("force"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() first.")
        if placed := kwargs.get("device") is not None:
            on_card = _is_card(kwargs["device"])
            kwargs["device"] = "cpu" if on_card else kwargs["device"]
        elif on_card:
            _check_together(function, tensors, args)
        if (generator := kwargs.get("generator")) and getattr(generator, "on_card", False) != on_card:
            raise RuntimeError(f"Expected a {'cuda' if on_card else 'cpu'!r} device type for generator")

        result = function(*args, **kwargs)
        if placed:
            # The result may share the memory of an array or of an argument.
            result = tree_map_only(Tensor, lambda one: one if _on_card(one) == on_card else _copied(one), result)
        if on_card:
            self.calls[function.__name__] += 1
            self.transfers += any(map(_is_host_array, tree_leaves(args))) or function is Tensor.numpy
            for tensor in _tensors(result):
                _storage(tensor).on_card = True
        return result


def _moved(function, tensor, *args, **kwargs):
    if function in (Tensor.cuda, Tensor.cpu):
        to_card, result = function is Tensor.cuda, tensor
    else:
        places = [one for one in (*args, *kwargs.values()) if isinstance(one, str | torch.device | Tensor)]
        to_card = _is_card(places[0] if places else tensor)
        args, kwargs = tree_map_only((str, torch.device), lambda one: "cpu" if _is_card(one) else one, (args, kwargs))
        result = function(tensor, *args, **kwargs)
    result = result.clone() if to_card != _on_card(tensor) else result
    _storage(result).on_card = to_card
    return result


def _copied(tensor):
    return tensor.detach().clone().requires_grad_(tensor.requires_grad) if tensor.is_leaf else tensor.clone()


def _check_together(function, tensors, args):
    """As on a card, a number may stay behind, and so may an index into a tensor that is on the card."""
    if function in (Tensor.__getitem__, Tensor.__setitem__):
        tensors = _tensors((args[0], args[2:]))
    if any(tensor.dim() and not _on_card(tensor) for tensor in tensors):
        raise RuntimeError(f"Expected all tensors to be on the same device, but {function.__name__} got cuda:0 and cpu")


def _is_host_array(value):
    return isinstance(value, np.ndarray) or (isinstance(value, Tensor) and value.dim() > 0 and not _on_card(value))


def _tensors(values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


def _is_card(place):
    return _on_card(place) if isinstance(place, Tensor) else torch.device(place).type == "cuda"


def _on_card(tensor):
    return getattr(_storage(tensor), "on_card", False)


def _storage(tensor):
    """The mark is kept on the memory, so that views and parameters share it."""
    tensor = torch.func.debug_unwrap(tensor)
    if tensor.layout != torch.strided:
        tensor = tensor._values() if tensor.is_sparse else tensor.values()
    return tensor.untyped_storage()

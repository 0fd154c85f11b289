"""Choosing a device, and everything that differs between devices."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from threading import RLock
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from .errors import MemberError, UserError
from .progress import log

T = TypeVar("T")
ModuleT = TypeVar("ModuleT", bound=torch.nn.Module)

_FIX = "Install a build of PyTorch that supports this GPU and its driver"
_PROBE = """import sys, torch
try: (torch.ones(2, device=sys.argv[1]) + 1).sum().item()
except Exception as error: print(error); sys.exit(1)"""
_DIVISORS = (1, 2, 4, 8, 16, 32)
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
"""Not cuDNN's, which builds a plan for each new shape. Our batches seldom repeat one."""
_PREDICTING_ON_A_GPU = RLock()
"""MPS is not safe for threads, CUDA's choice of attention is the process's, and models move."""


def choose_device(name: str, *, to_plan: bool = False) -> torch.device:
    """The device called `name`; for "auto", CUDA, MPS or the CPU, the first that is found.

    Where that one does not work, "auto" is the CPU. Whoever asks only `to_plan` opens no card,
    since one in exclusive mode would then be closed to the workers.
    """
    gpus = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    present = [*(["cuda"] if gpus else []), *gpus]
    present += ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    if name != "auto" and name not in present:
        raise UserError(
            f"PyTorch {torch.__version__} finds no device {name!r} here. "
            f"Set --device to one of: auto, {', '.join(present)}."
        )
    chosen = present[0] if name == "auto" else name
    fault = _fault(chosen, to_plan and chosen.startswith("cuda") and not holds_a_card())
    if fault and name == "auto":
        _warn_once(chosen, fault)
        return torch.device("cpu")
    if fault:
        raise UserError(
            f"PyTorch {torch.__version__} cannot use the device {name!r}: {fault}. {_FIX}, or set "
            "--device cpu."
        )
    return torch.device(chosen)


def holds_a_card() -> bool:
    return bool(torch.cuda.is_initialized())  # type: ignore[no-untyped-call]


def fault_in_a_new_process(name: str) -> str | None:
    done = subprocess.run([sys.executable, "-P", "-c", _PROBE, name], capture_output=True)
    cause = done.stdout.decode(errors="replace").strip().partition("\n")[0].rstrip(".")
    return (cause or "a process that tried it crashed") if done.returncode else None


@cache
def _warn_once(name: str, fault: str) -> None:
    message = "The CPU is used, because PyTorch %s cannot use the device %r: %s. %s."
    log.warning(message, torch.__version__, name, fault, _FIX)


@cache
def _fault(name: str, elsewhere: bool) -> str | None:
    """Why a small operation fails. PyTorch also lists cards that its build has no kernels for."""
    if elsewhere:
        return fault_in_a_new_process(name)
    try:
        if name != "cpu":
            (torch.ones(2, device=name) + 1).sum().item()
    except Exception as error:  # its type differs between builds and drivers
        return str(error).strip().partition("\n")[0].rstrip(".") or repr(error)
    return None


def move(module: ModuleT, device: torch.device) -> ModuleT:
    """A model that does not fit leaves nothing behind on the card."""
    try:
        return module.to(device)
    except RuntimeError as error:
        if not _is_out_of_memory(error):
            raise
    module.cpu()
    torch.cuda.empty_cache()
    raise UserError(
        "The model does not fit into the GPU's free memory. End what else uses the GPU, choose a "
        "smaller model, or use --device cpu."
    )


def send(array: NDArray[Any], device: torch.device) -> Tensor:
    """An array as a tensor on `device`. The host does not wait for a CUDA device."""
    tensor = torch.from_numpy(np.ascontiguousarray(array))
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


@cache
def has_instructions(name: str) -> bool:
    """Whether this CPU has them, by LLVM's name, and PyTorch has oneDNN to use them."""
    from llvmlite.binding import get_host_cpu_features

    onednn: Any = torch.backends.mkldnn
    return bool(onednn.is_available() and get_host_cpu_features().get(name))


def has_bfloat16(device: torch.device) -> bool:
    """Whether it is a card that multiplies in bfloat16."""
    return device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8


def full_precision(device: torch.device) -> AbstractContextManager[Any]:
    """Suspends autocast."""
    if device.type in ("cpu", "cuda"):
        return torch.autocast(device.type, enabled=False)
    return nullcontext()


@contextmanager
def running_on(device: torch.device, *, threads: int, seed: int | None) -> Iterator[None]:
    """Sets PyTorch's threads and seed, and gives the caller's back afterwards.

    Seeding takes longer than scoring one pair, so whatever draws no random number passes None.
    """
    threads_before = torch.get_num_threads()
    flushed_before = sys.float_info.min / 2 == 0  # PyTorch has no getter
    torch.set_num_threads(threads)
    # Saturated gates and idle Adam moments decay into denormals, on which a CPU crawls.
    torch.set_flush_denormal(True)
    try:
        with (
            _PREDICTING_ON_A_GPU if device.type != "cpu" and seed is None else nullcontext(),
            torch.random.fork_rng([device] if device.type == "cuda" else [], seed is not None),
            sdpa_kernel(_ATTENTION) if device.type == "cuda" else nullcontext(),
        ):
            if seed is not None:
                torch.manual_seed(seed)
            yield
    finally:
        torch.set_flush_denormal(flushed_before)
        torch.set_num_threads(threads_before)


def within_memory(attempt: Callable[[int], T]) -> T:
    """Calls `attempt` with what to divide its batches by: 1, and more while a GPU runs out."""
    for divisor in _DIVISORS:
        if divisor > 1:  # only here, outside `except`, are the failed attempt's tensors free
            log.warning("The GPU is out of memory. Trying batches of 1/%d the size.", divisor)
            torch.cuda.empty_cache()
        try:
            return attempt(divisor)
        except RuntimeError as error:
            if not _is_out_of_memory(error):
                raise
    raise MemberError(
        f"the GPU is out of memory even with batches of 1/{_DIVISORS[-1]} the size; choose a "
        "smaller model or fewer max_tokens, or use --device cpu"
    )


def _is_out_of_memory(error: RuntimeError) -> bool:
    """MPS raises no OutOfMemoryError."""
    return isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)

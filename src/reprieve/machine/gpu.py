"""This machine's GPUs, from NVML, without starting CUDA."""

import os
from itertools import takewhile
from typing import Any


class _NotVisible(Exception):
    """A name in CUDA_VISIBLE_DEVICES does not stand for exactly one GPU."""


def probe_gpu() -> tuple[str | None, str | None]:
    """`sm<N>` of the first visible GPU, if any, and what went wrong or is in doubt, if anything."""
    first = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0].strip()
    if not _names_a_gpu(first):
        return None, None
    try:
        import pynvml
    except ImportError:  # the light plugin comes without it
        return None, "the GPU cannot be told without nvidia-ml-py (install it, or pytest-reprieve[gpu])"
    try:
        pynvml.nvmlInit()
        try:
            return _describe(pynvml, first)
        finally:
            pynvml.nvmlShutdown()
    except _NotVisible:
        return None, f"the GPU probe failed (CUDA device {first!r} is not exactly one GPU of this machine)"
    except Exception as error:  # no driver, or a broken one, must not stop the tests
        return None, f"the GPU probe failed ({type(error).__name__}: {error})"


def visible_gpus() -> dict[str, str | None]:
    """Each as CUDA_VISIBLE_DEVICES would name it, with its model. Where NVML is absent, that variable is believed."""
    variable = os.environ.get("CUDA_VISIBLE_DEVICES")
    listed = list(takewhile(_names_a_gpu, map(str.strip, (variable or "").split(","))))
    if variable is not None and not listed:
        return {}
    try:
        import pynvml

        pynvml.nvmlInit()
    except Exception:
        return dict.fromkeys(listed)
    try:
        found = {name: _model(pynvml, name) for name in listed or map(str, range(pynvml.nvmlDeviceGetCount()))}
        return {name: model for name, model in found.items() if model}
    except pynvml.NVMLError:
        return {}
    finally:
        pynvml.nvmlShutdown()


def _names_a_gpu(name: str) -> bool:
    return name not in ("", "NoDevFiles") and not name.startswith("-")  # the usual ways to hide every GPU


def _model(nvml: Any, name: str) -> str | None:
    try:
        return str(nvml.nvmlDeviceGetName(_device(nvml, name)))
    except (nvml.NVMLError, _NotVisible):
        return None


def _describe(nvml: Any, wanted: str) -> tuple[str, str | None]:
    name = _sm(nvml, _device(nvml, wanted))
    # NVML counts in PCI order, while CUDA by default puts the fastest GPU first.
    may_be_another = wanted.isdigit() and os.environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID"
    if may_be_another and any(_sm(nvml, device) != name for device in _reachable_devices(nvml)):
        return name, f"this machine's GPUs differ; took {name}, by PCI order: set CUDA_DEVICE_ORDER=PCI_BUS_ID"
    return name, None


def _device(nvml: Any, wanted: str) -> Any:
    if wanted.isascii() and wanted.isdigit():
        if int(wanted) >= nvml.nvmlDeviceGetCount():
            raise _NotVisible
        return nvml.nvmlDeviceGetHandleByIndex(int(wanted))
    if wanted.startswith("MIG-GPU-"):  # MIG-<the GPU's UUID>/<instance>/<instance>
        wanted = wanted.removeprefix("MIG-").partition("/")[0]
    elif wanted.startswith("MIG-"):
        return nvml.nvmlDeviceGetDeviceHandleFromMigDeviceHandle(nvml.nvmlDeviceGetHandleByUUID(wanted))
    # CUDA takes any unique beginning of a UUID.
    found = [d for d in _reachable_devices(nvml) if nvml.nvmlDeviceGetUUID(d).startswith(wanted)]
    if len(found) != 1:
        raise _NotVisible
    return found[0]


def _reachable_devices(nvml: Any) -> list[Any]:
    devices = []
    for index in range(nvml.nvmlDeviceGetCount()):
        try:
            devices.append(nvml.nvmlDeviceGetHandleByIndex(index))
        except nvml.NVMLError:  # another job's GPU, or a lost one, says nothing about ours
            continue
    return devices


def _sm(nvml: Any, device: Any) -> str:
    major, minor = nvml.nvmlDeviceGetCudaComputeCapability(device)
    return f"sm{10 * major + minor}"

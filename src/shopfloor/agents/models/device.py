"""The choice of the device on which a PyTorch model runs."""

from __future__ import annotations

from shopfloor.errors import UsageError, require_extra


def choose_device(name: str | None) -> str:
    """The name of a device that works, such as `cuda:1`. None takes CUDA, else Apple's GPU, else the CPU."""
    torch = require_extra("torch", "local")
    if name is None:
        available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
        name = next(each for each, is_available in available.items() if is_available)
    try:
        torch.zeros(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0][:200]
        raise UsageError(f"--device {name} cannot be used ({reason}). Use cpu, cuda, cuda:N or mps.") from error
    return name

"""The processes that train together under `torchrun`. Alone, every call here does nothing."""

import atexit
import os
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from nextpick.core.errors import NextpickError
from nextpick.core.processes import process_rank


@dataclass(frozen=True)
class Team:
    device: torch.device
    rank: int = 0
    size: int = 1

    def average(self, tensors: list[Tensor]) -> list[Tensor]:
        if self.size == 1:
            return tensors
        flat = torch.cat([tensor.flatten() for tensor in tensors]) / self.size
        dist.all_reduce(flat)
        parts = flat.split([tensor.numel() for tensor in tensors])
        return [part.view(tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]

    def broadcast(self, value: Any) -> Any:
        """The first process's `value`, in every process."""
        box = [value]
        if self.size > 1:
            dist.broadcast_object_list(box)
        return box[0]


def join_team(device_name: str) -> Team:
    if device_name == "cuda" and not torch.cuda.is_available():
        raise NextpickError("piagnn.device=cuda, but torch finds no GPU.")
    on_gpu = device_name != "cpu" and torch.cuda.is_available()
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0"))) if on_gpu else torch.device("cpu")
    if process_rank() is None:
        return Team(device)
    if not dist.is_initialized():
        if on_gpu:
            torch.cuda.set_device(device)
        dist.init_process_group("nccl" if on_gpu else "gloo")
        atexit.register(dist.destroy_process_group)
    return Team(device, dist.get_rank(), dist.get_world_size())

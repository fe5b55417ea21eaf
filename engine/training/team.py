"""The processes that `accelerate launch` starts, or this one alone. The first writes the run."""

from collections.abc import Sequence
from typing import TypeVar

import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list, gather_object

Item = TypeVar("Item")


class Team:
    def __init__(self) -> None:
        self.on_cpu = not torch.cuda.is_available()
        state = PartialState(cpu=self.on_cpu)
        self.size: int = state.num_processes
        self.rank: int = state.process_index
        self.leads = self.rank == 0

    def from_leader(self, value: Item) -> Item:
        told: Item = broadcast_object_list([value])[0]
        return told

    def from_all(self, value: Item) -> list[Item]:
        return list(gather_object([value]))

    def share(self, items: Sequence[Item]) -> Sequence[Item]:
        """In the order of the ranks, as the trainer gathers rewards into groups."""
        return items[
            len(items) * self.rank // self.size : len(items) * (self.rank + 1) // self.size
        ]

    def disband(self) -> None:
        if self.size > 1:
            self.from_all(None)
            PartialState().destroy_process_group()

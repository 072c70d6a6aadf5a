"""Gradient steps on a model's weights."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from nextpick.core.errors import NextpickError
from nextpick.core.progress import progress_bar
from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.data.prefixes import Prefixes
from nextpick.sessions.network.content import Content
from nextpick.sessions.network.dropout import dropout
from nextpick.sessions.network.graphs import WHOLE
from nextpick.sessions.network.kernels.adam import adam_rows
from nextpick.sessions.network.kernels.fused import has_bfloat16, use_threads
from nextpick.sessions.network.trainable import graphs_on
from nextpick.sessions.state import State
from nextpick.sessions.training.candidates import CandidateSampler
from nextpick.sessions.training.long_histories import sample_at
from nextpick.sessions.training.loss import bpr_loss, full_loss, sampled_loss
from nextpick.sessions.training.team import Team

_NODE_MULTIPLE = 64
_FLAT_WIDTH = 256
_WARM_UP_STEPS = 100
_STEPS_BETWEEN_CHECKS = 50  # reading the loss waits for a GPU
_ID_DROPOUT = 0.25


@contextmanager
def seeded(*key: int) -> Iterator[np.random.Generator]:
    """Randomness that depends only on `key`, and leaves the caller's own torch generator as it was."""
    rng = np.random.default_rng(key)
    with _torch_seeded(int(rng.integers(2**62)), torch.device("cpu")):
        yield rng


@contextmanager
def _torch_seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Only the device in use is touched: with an outdated driver, starting CUDA fails."""
    gpus = [device.index or 0] if device.type == "cuda" else []
    with torch.random.fork_rng(devices=gpus):
        for generator in (torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in gpus)):
            generator.manual_seed(seed)
        yield


class Trainer:
    """Trains `state.weights` in place, on pairs from `state.log`, `epoch_pairs` to an epoch."""

    def __init__(
        self,
        state: State,
        team: Team,
        epochs: int,
        epoch_pairs: int,
        batch_size: int,
        rate: float = 1.0,
        is_sampled: bool = False,
    ) -> None:
        self._state, self._team, self._batch_size, self._rate = state, team, batch_size, rate
        self._epoch_steps = math.ceil(epoch_pairs / batch_size)
        self._total_steps = epochs * self._epoch_steps
        settings, self._weights = state.settings, state.weights.trainable().to(team.device)
        self._dtype = torch.bfloat16 if settings.bfloat16 and has_bfloat16(team.device) else torch.float32
        self._sampler = CandidateSampler(state.clicks, settings.negatives)
        self._is_sampled = is_sampled
        self._trained = state.clicks > 0  # any other item would only ever be a wrong answer
        self._content = Content._make(torch.from_numpy(part).to(team.device) for part in state.content)
        # The dense parameters become views of one table, so one call updates them all.
        self._parameters = list(self._weights.parameters())
        dense = _as_table(parameters_to_vector(self._parameters).detach())
        vector_to_parameters(dense.view(-1), self._parameters)
        self._tables = {"dense": dense, "items": self._weights.items, "users": self._weights.users}
        self._moments = {
            name: table.new_zeros(len(table), 2, table.shape[1]) for name, table in self._tables.items()
        }

    def arrays(self) -> dict[str, np.ndarray]:
        """All that an interrupted run needs to go on."""
        return {name: tensor.numpy(force=True) for name, tensor in self._tensors().items()}

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.from_numpy(arrays[name]))
        self._write_back()

    def run_epoch(
        self, pairs: Prefixes, order: np.ndarray, epoch: int, rng: np.random.Generator, label: str
    ) -> float:
        """One pass over `pairs[order]`, where epochs count from 0. Returns the mean loss."""
        self._weights.train()
        use_threads()
        seed = int(rng.integers(2**62)) + self._team.rank
        total = torch.zeros((), device=self._team.device)
        # The short batch goes first, so that the newest pairs end the epoch in a full one.
        batches = np.split(
            order, range(len(order) % self._batch_size or self._batch_size, len(order), self._batch_size)
        )
        with _torch_seeded(seed, self._team.device), progress_bar(label, len(order), "pairs") as bar:
            for number, batch in enumerate(batches, start=1):
                total += self.step(pairs[batch], epoch * self._epoch_steps + number, rng) * len(batch)
                bar.update(len(batch))
                if (number % _STEPS_BETWEEN_CHECKS == 0 or number == len(batches)) and not total.isfinite():
                    raise NextpickError(
                        f"The loss became NaN or infinite in epoch {epoch + 1}. "
                        "Lower piagnn.learning_rate and piagnn.embedding_rate."
                    )
        self._write_back()
        return float(total) / len(order)

    def step(self, batch: Prefixes, step: int, rng: np.random.Generator) -> Tensor:
        """One update, where steps count from 1. Nothing is read back from the device."""
        settings, weights, team = self._state.settings, self._weights, self._team
        if len(weights.users):
            batch = batch.anonymised(rng.random(len(batch)) < settings.user_dropout)
        sample = sample_at(step, self._total_steps, settings.window) if self._is_sampled else WHOLE
        graphs = self._state.graphs(batch, self._trained, _NODE_MULTIPLE, sample)
        items, log_weights = self._sampler.draw(np.concatenate([graphs.items, batch.targets]), rng)
        users = np.unique(batch.users[batch.users != UNKNOWN])
        if team.size > 1:
            # Every process takes the whole batch's rows, so that their gradients have one shape.
            batch = batch[min(team.rank, len(batch) - 1) :: team.size]
            graphs = self._state.graphs(batch, self._trained, _NODE_MULTIPLE, sample)
        rows = {"items": self._tensor(items), "users": self._tensor(users)}
        leaves = {
            name: self._tables[name].index_select(0, chosen).requires_grad_() for name, chosen in rows.items()
        }
        own, targets = (self._tensor(np.searchsorted(items, part)) for part in (graphs.items, batch.targets))

        table = self._item_vectors(leaves["items"], rows["items"])
        offsets = None
        if len(users):
            places = np.where(batch.users == UNKNOWN, 0, np.searchsorted(users, batch.users) + 1)
            offsets = pad(leaves["users"], (0, 0, 1, 0)).index_select(0, self._tensor(places))
        with (
            torch.autocast(team.device.type, self._dtype)
            if self._dtype != torch.float32
            else torch.enable_grad()
        ):
            intent = weights.network(
                graphs_on(team.device, graphs), table.index_select(0, own).to(self._dtype), offsets
            )
        table = dropout(table, settings.candidate_dropout)
        if settings.loss == "bpr":
            loss = bpr_loss(intent, table, self._tensor(log_weights), targets)
        elif settings.negatives:
            loss = sampled_loss(intent, table, self._tensor(log_weights), own, targets, self._dtype)
        else:
            loss = full_loss(intent, table.to(self._dtype), own, targets)

        *dense, d_items, d_users = torch.autograd.grad(
            loss, [*self._parameters, *leaves.values()], materialize_grads=True
        )
        d_dense = _as_table(torch.cat([gradient.flatten() for gradient in dense]))
        loss, d_dense, d_items, d_users = team.average([loss.detach(), d_dense, d_items, d_users])
        rate = self._rate * self._schedule(step)
        for name, chosen, gradient, base_rate in (
            ("dense", torch.arange(len(d_dense), device=team.device), d_dense, settings.learning_rate),
            ("items", rows["items"], d_items, settings.embedding_rate),
            ("users", rows["users"], d_users, settings.embedding_rate),
        ):
            adam_rows(
                self._tables[name], self._moments[name], chosen, gradient, base_rate * rate, settings.l2, step
            )
        return loss

    def _write_back(self) -> None:
        learned = self._weights.arrays()
        for name, array in self._state.weights.arrays().items():
            array[:] = learned[name]

    def _item_vectors(self, own: Tensor, rows: Tensor) -> Tensor:
        content = self._content.take(rows)
        if any(part.shape[1] for part in content):
            # Some items lose their own row, so that the network learns to read a brand-new one.
            hidden = (torch.rand(len(own), device=own.device) < _ID_DROPOUT) & content.described()
            own = own * ~hidden[:, None]
        return self._weights.item_vectors(own, content)

    def _schedule(self, step: int) -> float:
        if self._state.settings.schedule == "steps":
            return 0.1 ** ((step - 1) // (3 * self._epoch_steps))  # section 4.4
        warm_up = min(_WARM_UP_STEPS, self._total_steps / 10)
        return min(step / warm_up, 1) * (1 - (step - 1) / self._total_steps)

    def _tensor(self, array: np.ndarray) -> Tensor:
        array = array.astype(np.int64) if array.dtype == np.int32 else array
        return torch.from_numpy(array).to(self._team.device, non_blocking=True)

    def _tensors(self) -> dict[str, Tensor]:
        return self._tables | {f"{name}_moments": moments for name, moments in self._moments.items()}


def _as_table(flat: Tensor) -> Tensor:
    return pad(flat, (0, -len(flat) % _FLAT_WIDTH)).view(-1, _FLAT_WIDTH)

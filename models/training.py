"""The one training loop: Adam in one-cycle stages, with validation, checkpoints and torchrun."""

import json
import math
import os
import time
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, distributed

from .recipes import Stage

Progress = Callable[[str, int, int], None]

_CHECKPOINT_EVERY_S = 30.0
_VALIDATIONS_A_STAGE = 4
_RISING_SHARE = 0.2


@dataclass(frozen=True)
class Step:
    """One training step, as a task sees it.

    Attributes:
        progress: How far through its stage the step is, from 0 to 1.
        random: Seeded by the step alone, so a resumed run and every process draw the same batch.
    """

    stage: int
    progress: float
    random: np.random.Generator
    rank: int = 0
    processes: int = 1

    @property
    def share(self) -> slice:
        """This process's part of the batch. The processes' losses are averaged."""
        return slice(self.rank, None, self.processes)


class Task(Protocol):
    def parameter_groups(self) -> Sequence[tuple[Sequence[Tensor], float]]:
        """The tensors to train, each group with a multiplier for the learning rate."""

    def loss(self, step: Step) -> Tensor: ...

    def validate(self, stage: int) -> Mapping[str, float]:
        """Scores on the validation split. Each stage keeps its state with the lowest ``loss``."""


@dataclass(frozen=True)
class Session:
    """Where and how a recipe is trained, as opposed to what is trained.

    Attributes:
        checkpoints: A folder. A run that finds its own checkpoint there goes on from it.
        log: Gains a row of validation scores now and then.
    """

    seed: int = 0
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    checkpoints: Path | None = None
    progress: Progress | None = None
    log: list[dict[str, float | str]] = field(default_factory=list)


def optimise(
    task: Task, stages: Sequence[Stage], session: Session, *, name: str = "layers"
) -> Mapping[str, float]:
    """Train the task's parameters in place, and return their validation scores.

    A recipe may call this several times under different names, such as for layers and a decoder.
    """
    scores: Mapping[str, float] = {}
    for index, stage in enumerate(stages):
        scores = _StageRun(task, stage, index, session, f"{name} {index + 1}").run(len(stages))
    return scores


def one_cycle(progress: float) -> float:
    """The learning rate as a share of its peak: a cosine up from 4 %, and one down to zero."""
    if progress < _RISING_SHARE:
        return 0.04 + 0.96 * math.sin(math.pi / 2 * progress / _RISING_SHARE) ** 2
    return math.cos(math.pi / 2 * (progress - _RISING_SHARE) / (1 - _RISING_SHARE)) ** 2


def rank_and_processes() -> tuple[int, int]:
    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return 0, 1


class _StageRun:
    def __init__(self, task: Task, stage: Stage, index: int, session: Session, name: str) -> None:
        self.task, self.stage, self.index, self.session, self.name = (
            task,
            stage,
            index,
            session,
            name,
        )
        groups = task.parameter_groups()
        self.parameters = [tensor for tensors, _ in groups for tensor in tensors]
        self.optimiser = torch.optim.Adam(
            [{"params": list(tensors), "peak": stage.learning_rate * by} for tensors, by in groups],
            betas=(0.9, 0.99),
            fused=True,
        )
        self.best = [tensor.detach().clone() for tensor in self.parameters]
        self.history: list[dict[str, float]] = []
        self.done = 0
        self.rank, self.processes = rank_and_processes()
        self.path = session.checkpoints and session.checkpoints / f"{name.replace(' ', '-')}.npz"

    def run(self, stages: int) -> Mapping[str, float]:
        if self.path and self.path.exists():
            self._restore(self.path)
        steps, saved_s = self.stage.steps, time.monotonic()
        validate_every = math.ceil(steps / _VALIDATIONS_A_STAGE)
        while self.done < steps:
            self._step()
            if self.done % validate_every == 0 or self.done == steps:
                self._validate()
            due = self.done == steps or time.monotonic() - saved_s > _CHECKPOINT_EVERY_S
            if self.path and due and self.rank == 0:
                self._save(self.path)
                saved_s = time.monotonic()
            if self.session.progress and self.rank == 0:
                self.session.progress(f"Training {self.name} of {stages}", self.done, steps)
        with torch.no_grad():
            for tensor, best in zip(self.parameters, self.best, strict=True):
                tensor.copy_(best)
        self.session.log.extend({"stage": self.name, **row} for row in self.history)
        best_row = min(self.history, key=lambda row: row["loss"])
        return {key: value for key, value in best_row.items() if key != "step"}

    def _step(self) -> None:
        progress = self.done / self.stage.steps
        random = np.random.default_rng([self.session.seed, self.done, *self.name.encode()])
        for group in self.optimiser.param_groups:
            group["lr"] = group["peak"] * one_cycle(progress)
        self.optimiser.zero_grad()
        loss = self.task.loss(Step(self.index, progress, random, self.rank, self.processes))
        if not loss.isfinite():
            raise ValueError(
                f"The loss is {loss.item()} at step {self.done + 1} of {self.name}. "
                "Lower the recipe's learning rate or its loss weights."
            )
        loss.backward()
        if self.processes > 1:
            for tensor in self.parameters:
                if tensor.grad is not None:
                    distributed.all_reduce(tensor.grad.div_(self.processes))
        self.optimiser.step()
        self.done += 1

    def _validate(self) -> None:
        with torch.no_grad():
            scores = {key: float(value) for key, value in self.task.validate(self.index).items()}
        if all(scores["loss"] < row["loss"] for row in self.history):
            self.best = [tensor.detach().clone() for tensor in self.parameters]
        self.history.append({"step": self.done, **scores})

    def _save(self, path: Path) -> None:
        tensors = {}
        for place, (tensor, best) in enumerate(zip(self.parameters, self.best, strict=True)):
            state = {"value": tensor, "best": best, **self.optimiser.state.get(tensor, {})}
            tensors |= {f"{place}.{key}": item.numpy(force=True) for key, item in state.items()}
        partial = path.with_suffix(".part")
        with partial.open("wb") as file:
            np.savez(file, done=self.done, history=json.dumps(self.history), **tensors)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)

    def _restore(self, path: Path) -> None:
        try:
            with path.open("rb") as raw, np.load(raw, allow_pickle=False) as file:
                saved = dict(file)
            self.done, self.history = int(saved["done"]), json.loads(str(saved["history"]))
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise ValueError(f"{path} is damaged. Delete it to repeat that stage.") from error
        for place, tensor in enumerate(self.parameters):
            state = {
                key.partition(".")[2]: torch.tensor(values, device=tensor.device)
                for key, values in saved.items()
                if key.startswith(f"{place}.")
            }
            tensor.detach().copy_(state.pop("value"))
            self.best[place] = state.pop("best")
            self.optimiser.state[tensor] = state

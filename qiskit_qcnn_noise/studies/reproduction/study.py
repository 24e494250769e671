"""What the experiments of one reproduction share: its options, data, folder and results."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits, load_iris
from sklearn.model_selection import train_test_split

from qiskit_qcnn_noise.datasets.mnist import fetch_mnist, load_mnist
from qiskit_qcnn_noise.datasets.phases import load_phase_states
from qiskit_qcnn_noise.datasets.split import Split
from qiskit_qcnn_noise.studies.results import METRICS
from qiskit_qcnn_noise.studies.sweeps import sweep


class ReproductionError(Exception):
    """The error for a reproduction that cannot start, or some of whose runs failed."""


@dataclass
class Study:
    """One reproduction. All its sweeps share a folder, so a run that two need is fitted once."""

    out: Path
    quick: bool = False
    mnist_folder: Path | None = None
    n_jobs: int | None = -1
    progress: bool = True
    experiment: str = ""
    results: list[pd.DataFrame] = field(default_factory=list)

    def cut[T](self, full: T, quick: T) -> T:
        """Choose between an experiment's full size and its small one."""
        return quick if self.quick else full

    @cached_property
    def phases(self) -> Split:
        """The phase states with string-order labels."""
        return load_phase_states()

    @cached_property
    def mnist(self) -> Split:
        """The paper's sample of MNIST."""
        return fetch_mnist() if self.mnist_folder is None else load_mnist(self.mnist_folder)

    @cached_property
    def digits(self) -> Split:
        """scikit-learn's 8 x 8 digits, 1 against as many of the rest, split two to one."""
        X, digit = load_digits(return_X_y=True)
        ones = np.flatnonzero(digit == 1)
        rest = np.random.default_rng(0).permutation(np.flatnonzero(digit != 1))[: len(ones)]
        rows = np.concatenate([ones, rest])
        y = (digit[rows] == 1).astype(int)
        return Split(*train_test_split(X[rows], y, test_size=1 / 3, stratify=y, random_state=0))

    @cached_property
    def iris(self) -> tuple[np.ndarray, np.ndarray]:
        """All of Iris, which the paper both trains and scores on."""
        return load_iris(return_X_y=True)

    def run(
        self,
        recipe: Callable[[Any], Any],
        levels: Mapping[str, Iterable[Any]],
        data: Split | tuple[np.ndarray, np.ndarray],
        seeds: Iterable[int],
        conditions: Mapping[Any, Any] | None = None,
        **labels: Any,
    ) -> pd.DataFrame:
        """Sweep over ``recipe(level)`` for the levels of one name, by default scoring exactly.

        The table has that name, ``labels``, the seed, the condition if any, and the metrics.
        """
        ((name, values),) = ((name, list(values)) for name, values in levels.items())
        models = [recipe(level) for level in values]
        grid = [
            {key: [value] for key, value in model.get_params().items() if key != "random_state"}
            for model in models
        ]
        X, X_test, y, y_test = data if isinstance(data, Split) else (data[0], None, data[1], None)
        table = sweep(
            models[0],
            grid,
            X,
            y,
            X_test=X_test,
            y_test=y_test,
            seeds=seeds,
            conditions=conditions or {"exact": {}},
            out=self.out / "runs",
            n_jobs=self.n_jobs,
            progress=self.progress and " ".join([self.experiment, *map(str, labels.values())]),
        )
        table = table.assign(**labels, **{name: np.repeat(values, len(table) // len(values))})
        settings = list(dict.fromkeys([*labels, name, "seed", "condition"]))
        outcome = [column for column in (*METRICS, "error", "run") if column in table]
        self.results.append(table[settings + outcome].assign(experiment=self.experiment))
        if table["error"].notna().any():
            raise ReproductionError(table["error"].dropna().iloc[0])
        return table[settings + outcome].drop(columns=[] if conditions else "condition")

"""A sweep on a device: what names its runs, what they cost, and the journals that they leave."""

import copy
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from qiskit_qcnn_noise.hardware.backends import is_real, lasting_identity
from qiskit_qcnn_noise.hardware.device import Device
from qiskit_qcnn_noise.hardware.device_options import DeviceOptions
from qiskit_qcnn_noise.hardware.journal import folder_of, held_journals
from qiskit_qcnn_noise.hardware.price import Usage
from qiskit_qcnn_noise.models.base import PLACE, Model
from qiskit_qcnn_noise.models.cost import certain_usage
from qiskit_qcnn_noise.studies.assignments import FIT, Assignment, Splits, last_step


def deciding_settings(estimator: Any) -> dict[str, Any]:
    """Its parameters, less what may change on a real device without calling for new runs."""
    settings = estimator.get_params()
    changes = _without_billing(settings)
    return clone(estimator).set_params(**changes).get_params() if changes else settings


def deciding_arguments(using: Mapping[str, Any] | None) -> Mapping[str, Any] | None:
    """The same for a condition."""
    changes = _without_billing(using or {})
    return {**using, **changes} if using and changes else using


def check_grid(planned: Sequence[Assignment], left: Sequence[Assignment], data: Splits) -> None:
    """Count the jobs of earlier attempts, and raise unless each budget covers what is left."""
    to_do = {(each.key, part) for each in left for part in each.conditions}
    to_do |= {(each.key, FIT) for each in left if each.model is None}
    amounts: dict[Any, float] = defaultdict(float)
    sent: dict[Any, set[str]] = defaultdict(set)
    spare: dict[Any, float] = defaultdict(float)
    for estimator, part, runs, model in _work_on_devices(planned):
        try:
            device = Device(model.backend, model.shots, model.device_options)
        except TypeError, ValueError:  # those runs fail alike, and record the cause
            continue
        if device.budget.left() == math.inf:
            continue
        for run in runs:
            for journal in held_journals(device.journals, run, part):
                device.service.count(list(journal.sent.values()))
                if (run, part) in to_do:
                    sent[device.budget] |= journal.useful_tags
        if times := sum((run, part) in to_do for run in runs):
            with suppress(Exception):  # as above
                usage = _usage(model, part, _transformed(estimator, data))
                amounts[device.budget] += device.terms.amount(usage * times)
                spare[device.budget] = max(spare[device.budget], device.terms.spare)
    for budget, amount in amounts.items():
        budget.check(amount, sent[budget], spare[budget])


def close_journals(planned: Sequence[Assignment]) -> None:
    """End the journals of a sweep that has succeeded, so that the next one gets fresh shots."""
    for _, part, runs, model in _work_on_devices(planned):
        folder = folder_of((model.device_options or DeviceOptions()).journal)
        for run in runs:
            for journal in held_journals(folder, run, part):
                journal.close(keep=True)


def _work_on_devices(planned: Sequence[Assignment]) -> Iterator[tuple[Any, str, list[str], Model]]:
    """Each fit of a grid point on a device, and each scoring there under one condition.

    Yields:
        The estimator, `FIT` or the condition's key, the runs' keys, and the model set to run there.
    """
    points = defaultdict(list)
    for assignment in planned:
        points[id(assignment.estimator)].append(assignment)
    for assignments in points.values():
        estimator, conditions = assignments[0].estimator, assignments[0].conditions
        if not isinstance(last := last_step(estimator), Model):
            continue
        for name, using in [(FIT, None), *((key, each.using) for key, each in conditions.items())]:
            model = copy.copy(last)
            if using is not None:
                model.set_params(**{key: getattr(Model, key) for key in PLACE} | dict(using))
            if model.backend is not None:
                yield estimator, name, [each.key for each in assignments], model


def _usage(model: Model, part: str, data: Splits) -> Usage:
    if part == FIT:
        return certain_usage(model, *data["train"])
    return sum((certain_usage(model, X) for X, _ in data.values()), Usage())


def _transformed(estimator: Any, data: Splits) -> Splits:
    if not isinstance(estimator, Pipeline) or len(estimator) == 1:
        return data
    steps = clone(estimator[:-1]).fit(*data["train"])
    return {split: (steps.transform(X), y) for split, (X, y) in data.items()}


def _without_billing(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Replacements for each real backend among the settings, and for its options."""
    changes: dict[str, Any] = {}
    for name in (name for name in settings if name.endswith("backend")):
        if is_real(settings[name]):
            options = name.removesuffix("backend") + "device_options"
            changes[name] = lasting_identity(settings[name], settings.get(options))
            changes[options] = None
    return changes

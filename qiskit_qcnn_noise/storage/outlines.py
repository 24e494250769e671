"""What decides the behaviour of an object that is not plain data.

Installed libraries count by name and version. A user's own code counts by its instructions and by
all that they reach: enclosed values, globals, helpers, classes and modules.
"""

import copyreg
import dis
import re
import sys
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from importlib import import_module
from pathlib import Path
from types import CodeType, FunctionType, LazyImportType, MappingProxyType, ModuleType
from typing import Any, TypeAliasType, TypeVar

import numpy as np
from qiskit.circuit import Instruction, QuantumCircuit
from qiskit.providers import BackendV2, Options
from qiskit.quantum_info import DensityMatrix, Statevector
from scipy.sparse import issparse

_LIBRARIES = (  # wherever they are installed, even from a checkout
    *("qiskit_qcnn_noise", "qiskit", "qiskit_aer", "qiskit_ibm_runtime", "qiskit_machine_learning"),
    *("numpy", "scipy", "pandas", "sklearn"),
)
_READS_OUTSIDE = re.compile(
    r"open|input|eval|exec|globals|environ|getenv|argv|load|loadtxt|loadmat|genfromtxt|fromfile"
    r"|memmap|read_\w+|get_annotations|get_type_hints|get_original_bases"
)
# Annotations do not count, so code that asks for them cannot be identified.
_HINTS = (
    "__annotations__",
    "__annotate__",
    "__annotate_func__",
    "__type_params__",
    "__orig_bases__",
)
_LOADS_GLOBAL = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")


def holds_own_code(value: Any) -> bool:
    """Whether its class is a user's, so that its plain data would not say how it behaves."""
    # A circuit or a gate is all in its definition.
    return not isinstance(value, QuantumCircuit | Instruction) and _is_own(value.__class__)


def outline(value: Any) -> Any:
    """The parts that stand for ``value``. They may need outlines themselves.

    An object counts by all that pickling would keep, or by its ``_identity()`` if it has caches.
    """
    if isinstance(value, FunctionType):
        return [] if value.__code__.co_name == "__annotate__" else _function(value)
    if isinstance(value, CodeType):
        counts = [value.co_argcount, value.co_kwonlyargcount, value.co_varnames, value.co_flags]
        return [value.co_code, value.co_exceptiontable, value.co_consts, value.co_names, counts]
    if isinstance(value, type):
        if _is_own(value):
            fields = vars(value).get("__dataclass_fields__", {}).values()
            return [value.__bases__, _members(value), [field.metadata for field in fields]]
        return [value.__module__, _release(str(value.__module__))]
    if isinstance(value, ModuleType):
        return [value.__name__, _release(value.__name__) or _members(_with_submodules(value))]
    if isinstance(value, TypeAliasType):  # these two are pickled by their names alone
        return [value.__value__, value.__type_params__]
    if isinstance(value, TypeVar):
        return [value.__name__, value.__bound__, value.__constraints__, value.__default__]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, staticmethod | classmethod | cached_property):
        return value.func if isinstance(value, cached_property) else value.__func__
    if isinstance(value, set | frozenset):
        return list(value)
    if isinstance(value, frozendict | MappingProxyType | Options):
        return dict(value)
    if isinstance(value, Statevector | DensityMatrix):
        return [np.asarray(value), None]
    if issparse(value):
        return value.toarray()
    return _client(value) or _instance(value)


def _client(value: Any) -> Any:
    """Backends and IBM's clients, which hold connections and credentials that are never read."""
    ibm = {c.__name__ for c in type(value).__mro__ if c.__module__.startswith("qiskit_ibm_runtime")}
    if "IBMBackend" in ibm:
        return [value.name]
    if "QiskitRuntimeService" in ibm:
        return ["service"]
    if isinstance(value, BackendV2):  # a user's own may hold its noise anywhere
        shown = [type(value).__name__, value.target, value.options]
        return [*shown, _instance(value)] if holds_own_code(value) else shown
    if ibm and hasattr(value, "_backend"):  # a session, or a primitive
        return [type(value), value._backend, getattr(value, "options", None)]
    return None


def _instance(value: Any) -> Any:
    if callable(getattr(type(value), "_identity", None)):
        return [type(value), value._identity()]
    reducer = copyreg.dispatch_table.get(type(value))
    recipe = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(recipe, str):  # pickled by its name, as a cached function is
        _refuse_reader(recipe)
        return [type(value), recipe, getattr(value, "__wrapped__", None)]
    return [type(value), *(list(part) if isinstance(part, Iterator) else part for part in recipe)]


def _function(function: FunctionType) -> Any:
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    given = [enclosed, function.__defaults__, function.__kwdefaults__]
    module = function.__globals__.get("__name__", "")
    if release := _release(module):
        _refuse_reader(function.__name__)
        # Python's own lines move between its releases, which do not count.
        place = function.__code__.co_qualname
        is_named = release == "python" and "<" not in place
        return [module, release, place if is_named else function.__code__.co_firstlineno, given]
    reached, imported = {}, ""
    for step in _instructions(function.__code__):
        if step.opname in _LOADS_GLOBAL and step.argval in function.__globals__:
            reached[step.argval] = _resolved(function.__globals__, step.argval)
        elif step.opname == "IMPORT_NAME":
            imported = step.argval
            reached[f"import {imported}"] = import_module(imported)
        elif step.opname == "IMPORT_FROM":
            __import__(imported, fromlist=[step.argval])  # which may be a submodule
        elif step.opname == "LOAD_ATTR" and step.argval in _HINTS:
            raise TypeError(f"it uses {step.argval!r}, and annotations do not count")
        if step.opcode in dis.hasname:
            _refuse_reader(step.argval)
    return [function.__code__, given, reached, vars(function)]


def _resolved(namespace: Any, name: str) -> Any:
    """A name's value. A lazy import is carried out, as on first use, so that it can be pickled."""
    if isinstance(namespace[name], LazyImportType):
        namespace[name] = namespace[name].resolve()
    return namespace[name]


def _with_submodules(package: ModuleType) -> ModuleType:
    """After ``lazy import a.b``, the package ``a`` lacks ``b`` until somebody asks for it."""
    for name in sorted(sys.lazy_modules):
        if name.startswith(prefix := f"{package.__name__}."):
            getattr(package, name.removeprefix(prefix).partition(".")[0], None)
    return package


def _refuse_reader(name: str) -> None:
    if _READS_OUTSIDE.fullmatch(name):
        raise TypeError(f"it uses {name!r}, so it may depend on what is not in its code")


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)


def _members(owner: type | ModuleType) -> Mapping[str, Any]:
    """What was written in a class or a module, without Python's bookkeeping."""
    members = {
        name: _resolved(vars(owner), name)
        for name, member in list(vars(owner).items())
        if not name.startswith(("__", "_abc_"))
        or (isinstance(member, FunctionType | staticmethod | classmethod) and name not in _HINTS)
    }
    # A package lists its submodules in the order of their first use.
    return members if isinstance(owner, type) else dict(sorted(members.items()))


@lru_cache(maxsize=512)
def _is_own(cls: Any) -> bool:
    module = cls.__module__ or "qiskit"  # its singleton gates' classes have none
    if module in ("abc", "types"):  # which a class that is made by a call takes for its own
        return not hasattr(sys.modules[module], cls.__name__)
    return not _release(module)


def _release(module_name: str) -> str | None:
    """The installed library that a module belongs to and its version, or None for a user's own."""
    package = module_name.partition(".")[0]
    if package in sys.stdlib_module_names:
        return "python"
    names = vars(sys.modules[package]) if package in sys.modules and package != "__main__" else {}
    folders = Path(names.get("__file__") or next(iter(names.get("__path__", ())), "")).parts
    if package in _LIBRARIES or {"site-packages", "dist-packages"} & set(folders):
        return f"{package} {names.get('__version__')}"
    return None

"""A Python policy as it was when a sweep began, from which each episode gets a new copy."""

import io
import pickle
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache, partial, wraps
from threading import Lock, RLock
from types import ModuleType
from typing import Any

import cloudpickle
import numpy as np

from sim.errors import InputError
from sim.policy.loading import OutsidePolicy, policy_to_data
from sim.policy.observation import Policy
from sim.policy.pickling import ByValuePickler, imported_value, is_data, is_users, survey
from sim.policy.rules import RulePolicy
from sim.tools import Registry

LARGE_BYTES = 32_768
_NEW_LOCK = {type(Lock()): Lock, type(RLock()): RLock}


class Snapshot:
    """All that is small is copied for each episode. Large data, such as a model's weights, is loaded once.

    That is right only while the policy leaves the data alone, which `is_sound` checks.
    """

    def __init__(self, policy: Policy) -> None:
        self.name: str = policy_to_data(policy)["name"]
        self._shares_data = True
        self._copies = 0
        try:
            self._take(policy, _Splitter(io.BytesIO()))
            self._load()
        except Exception:  # What cannot be pickled may raise anything.
            self._take(policy, _Splitter(io.BytesIO(), unpicklable=policy))

    def _take(self, policy: Policy, splitter: "_Splitter") -> None:
        splitter.dump_policy(policy)
        self._pickled = splitter.file.getvalue()
        self._data, self._constants = (cloudpickle.dumps(splitter.apart[kind]) for kind in ("data", "constants"))
        self.unpicklable: list[Any] = splitter.apart["unpicklable"]
        """Such as connections. All episodes in this process use these very objects."""
        self._forget_loads()

    def _forget_loads(self) -> None:
        for name in ("_shared", "_loaded_constants"):
            vars(self).pop(name, None)

    def __getstate__(self) -> dict[str, Any]:
        """Another process gets what cannot be pickled by importing the module that holds it."""
        state = {name: it for name, it in vars(self).items() if name not in ("_shared", "_loaded_constants")}
        return state | {"unpicklable": [self._by_import(it) for it in self.unpicklable]}

    def _by_import(self, value: Any) -> "_Import":
        for module_name, module in list(sys.modules.items()):
            if module_name != "__main__" and is_users(module_name):
                for name in (name for name, held in vars(module).items() if held is value):
                    return _Import(module_name, name)
        raise InputError(
            f"{self.name} cannot be sent to other processes, since a {type(value).__qualname__} cannot be pickled; "
            "keep that at the top of a module of its own, or use --workers 1",
            field="policy",
        )

    @contextmanager
    def copy(self, key: int) -> Iterator[Policy]:
        """The policy for one episode. Meanwhile Python's and NumPy's global generators are seeded with `key`."""
        if self._copies.bit_count() == 1:  # Now and then, so that a change which a later episode undoes shows too.
            self._shared.check()
        self._copies += 1
        policy, modules = self._load()
        replaced = {name: sys.modules.get(name) for name in modules}
        generators = random.getstate(), np.random.get_state()
        sys.modules.update(modules)
        random.seed(key)
        np.random.seed(key % 2**32)
        try:
            yield policy
        finally:
            random.setstate(generators[0])
            np.random.set_state(generators[1])
            for name, module in replaced.items():
                sys.modules.update({name: module}) if module else sys.modules.pop(name)

    def is_sound(self) -> bool:
        """Whether all copies so far began alike. If not, their episodes must be run again, and later copies will."""
        if self._shares_data and not self._shared.check():
            self._shares_data = False
            self._forget_loads()
            return False
        return True

    @cached_property
    def _shared(self) -> "_SharedData":
        return _SharedData(pickle.loads(self._data) if self._shares_data else [])

    @cached_property
    def _loaded_constants(self) -> Any:
        return pickle.loads(self._constants)

    def _load(self) -> tuple[Policy, dict[str, ModuleType]]:
        apart = {
            "data": self._shared.values if self._shares_data else pickle.loads(self._data),
            "constants": self._loaded_constants,
            "unpicklable": self.unpicklable,
            "cache": [self._shared.result_of if self._shares_data else _result_of],
        }
        loader, modules = _Joiner(io.BytesIO(self._pickled), apart), {}
        policy = loader.load()
        with suppress(EOFError):
            while True:
                modules = loader.load()
        return policy, modules


class _SharedData:
    """The large values that a process's episodes share, with their fingerprints."""

    def __init__(self, values: list[Any]) -> None:
        self.values = values
        self._watched = [(value, survey(value)) for value in values]
        self._results: dict[Any, Any] = {}
        self._is_unchanged = True

    def check(self) -> bool:
        self._is_unchanged &= all(survey(value) == before for value, before in self._watched)
        return self._is_unchanged

    def result_of(self, number: int, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        """A cached function that loads a model is not run again for each episode."""
        key = (number, arguments, *keywords.items())
        if key in self._results:
            return self._results[key]
        value = function(*arguments, **keywords)
        if is_data(value) and ((found := survey(value)) is None or _is_large(found)):
            self._results[key] = value
            self._watched.append((value, found))
        return value


def _result_of(number: int, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    return function(*arguments, **keywords)


def _is_large(found: Any) -> bool:
    """An object of one of the user's classes is never shared, since each episode has its own copy of the class."""
    return bool(found.size_bytes >= LARGE_BYTES and not found.has_users_code)


class _Splitter(ByValuePickler):
    """Pickles what is copied for each episode, and sets the rest `apart`."""

    def __init__(self, file: io.BytesIO, unpicklable: Any = None) -> None:
        super().__init__(file)
        self.file, self._caches = file, 0
        self.apart: dict[str, list[Any]] = {"data": [], "constants": [], "unpicklable": []}
        self._ids = {id(_CACHE): ("cache", 0)}
        if unpicklable is not None:
            self._set_apart(unpicklable, "unpicklable")

    def persistent_id(self, value: Any) -> Any:
        if id(value) not in self._ids and is_data(value) and type(value) not in _NEW_LOCK:
            if isinstance(value, RulePolicy | OutsidePolicy | Registry):
                self._set_apart(value, "constants")
            elif (found := survey(value)) is None:
                if not isinstance(value, list | tuple | dict):
                    self._set_apart(value, "unpicklable")
            elif _is_large(found):
                self._set_apart(value, "data")
        return self._ids.get(id(value))

    def _set_apart(self, value: Any, kind: str) -> None:
        self._ids[id(value)] = kind, len(self.apart[kind])
        self.apart[kind].append(value)

    def reducer_override(self, value: Any) -> Any:
        return (_NEW_LOCK[type(value)], ()) if type(value) in _NEW_LOCK else super().reducer_override(value)

    def reduce_cached(self, function: Callable[..., Any], parameters: Any) -> Any:
        self._caches += 1
        return _cached, (_CACHE, self._caches, function, parameters)


_CACHE = object()
"""Stands for the function that gives a cached function's results."""


def _cached(result_of: Callable[..., Any], number: int, function: Callable[..., Any], parameters: Any) -> Any:
    return lru_cache(**parameters)(wraps(function)(partial(result_of, number, function)))


class _Joiner(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, apart: dict[str, list[Any]]) -> None:
        super().__init__(file)
        self._apart = apart

    def persistent_load(self, pid: tuple[str, int]) -> Any:
        return self._apart[pid[0]][pid[1]]


class _Import:
    def __init__(self, module_name: str, name: str) -> None:
        self._place = module_name, name

    def __reduce__(self) -> tuple[Any, ...]:
        return imported_value, self._place

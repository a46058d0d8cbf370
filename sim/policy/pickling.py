"""Pickling a Python policy by value, with the user's modules as they are in memory, and taking its fingerprint."""

import dis
import marshal
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from importlib import import_module
from importlib.util import find_spec, resolve_name
from pathlib import Path
from threading import Lock
from types import BuiltinMethodType, CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import cloudpickle
import xxhash

from sim.policy.loading import OutsidePolicy, policy_to_data
from sim.policy.rules import RulePolicy

MANY_ENTRIES = 100
"""A built-in container with fewer is taken apart like code. One with more is looked at as a whole, like data."""

CachedFunction = type(lru_cache(len))
_CONTAINERS = (str, bytes, tuple, list, dict, set, frozenset)
_CODE = (type, FunctionType, ModuleType, CodeType, CellType, MethodType, BuiltinMethodType, partial, CachedFunction)
_IMPORT_RECORDS = ("__builtins__", "__cached__", "__loader__", "__spec__", "__warningregistry__")
_PLACES = ("__file__", "__path__", "__doc__", "__firstlineno__", "__slotnames__", "_cloudpickle_submodules")
"""Keys whose values depend on where code stands or on what else is loaded, and not on what it does."""
_registering = Lock()


def is_users(module_name: str | None) -> bool:
    """Whether a loaded module is the user's own: the script, or Python source outside the installed packages."""
    if module_name == "__main__":
        return True
    spec = getattr(sys.modules.get(module_name or ""), "__spec__", None)
    return spec is not None and _is_source_of_users(spec)


def _is_source_of_users(spec: Any) -> bool:
    if spec.name.partition(".")[0] in ("sim", *sys.stdlib_module_names):
        return False
    places = [spec.origin] if (spec.origin or "").endswith(".py") else list(spec.submodule_search_locations or ())
    return bool(places) and not _is_installed(places[0], spec.name.partition(".")[0])


@lru_cache(maxsize=4096)
def _is_installed(place: str, package: str) -> bool:
    """Wherever pip puts a package, it puts a .dist-info folder beside it."""
    path = Path(place)
    top = next((it for it in (path, *path.parents) if it.stem == package), path)
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts) or any(top.parent.glob("*.dist-info"))


def is_data(value: Any) -> bool:
    """Whether this is a long container or a package's object, such as an array, a trained model or a connection."""
    if type(value) in _CONTAINERS:
        return len(value) >= MANY_ENTRIES
    if value is None or value is os.environ or isinstance(value, (int, float, _Globals, *_CODE)):
        return False
    home = type(value).__module__
    return home not in ("types", "collections") and not is_users(home)


class _Globals(NamedTuple):
    """Stands for the dict of a module's copy, so that its functions and its attributes see the same values."""

    module: Any


class _EmptyModule:
    """Stands for a module's copy before anything is put in it. Each function brings only the globals that it names."""

    def __init__(self, module: ModuleType) -> None:
        self.names = {key: it for key, it in vars(module).items() if key in ("__name__", "__package__", "__file__")}

    def __reduce__(self) -> tuple[Any, ...]:
        return ModuleType, (self.names["__name__"],), self.names


class ByValuePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Each load of its bytes gives new classes, globals and modules, which share nothing with any other load."""

    def __init__(self, file: Any, **options: Any) -> None:
        super().__init__(file, protocol=5, **options)
        self.met_users_code = False
        self.imported: dict[str, ModuleType] = {}
        """The user's packages and modules that a function imports when it is called."""
        self._empty: dict[str, _EmptyModule] = {}

    def dump_policy(self, policy: Any) -> None:
        """Two pickles that share their objects: the policy, and then `imported`."""
        self.dump(policy)
        dumped: dict[str, ModuleType] = {}
        while dumped != self.imported:  # A module that is dumped may import more.
            self.dump(dumped := dict(self.imported))

    def reducer_override(self, value: Any) -> Any:
        if value is os.environ:
            return imported_value, ("os", "environ")
        if type(value) is CodeType:  # Unlike cloudpickle's, this keeps the file names that errors cite.
            return marshal.loads, (marshal.dumps(value),)
        if type(value) is _Globals:
            return vars, (value.module,)
        if isinstance(value, ModuleType) and is_users(value.__name__):
            self.met_users_code = True
            state = {key: it for key, it in vars(value).items() if key not in _IMPORT_RECORDS}
            return _same, (self._empty_copy(value),), state
        if isinstance(value, type | FunctionType):
            return self._reduce_code(value)
        if type(value) is CachedFunction and is_users(value.__module__):
            return self.reduce_cached(value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)

    def reduce_cached(self, function: Callable[..., Any], parameters: Any) -> Any:
        return _same, (function,)

    def _empty_copy(self, module: ModuleType) -> _EmptyModule:
        return self._empty.setdefault(module.__name__, _EmptyModule(module))

    def _reduce_code(self, value: Any) -> Any:
        if not is_users(value.__module__):
            reduced = super().reducer_override(value)
        else:
            self.met_users_code = True
            with _registering:
                cloudpickle.register_pickle_by_value(module := sys.modules[value.__module__])
                try:
                    reduced = super().reducer_override(value)
                finally:
                    cloudpickle.unregister_pickle_by_value(module)
        if reduced is NotImplemented or len(reduced) == 2:
            return reduced
        make, arguments, *state = reduced
        if isinstance(value, type):
            # With its tracking id, a load in this process would give the user's own class back, and overwrite it.
            return make, (*arguments[:-2], None, arguments[-1]), *state
        home = value.__globals__.get("__name__")
        if is_users(home) and vars(sys.modules[home]) is value.__globals__:
            arguments = (arguments[0], _Globals(self._empty_copy(sys.modules[home])), *arguments[2:])
            for package in _packages_imported_by(value.__code__, value.__globals__.get("__package__")):
                members = [name for name in list(sys.modules) if f"{name}.".startswith(f"{package}.")]
                self.imported |= {name: sys.modules[name] for name in members if is_users(name)}
        return make, arguments, *state


def _same(value: Any) -> Any:
    return value


def imported_value(module_name: str, name: str) -> Any:
    return getattr(import_module(module_name), name)


def _packages_imported_by(code: CodeType, package: str | None) -> Iterator[str]:
    """Run those of a function's import statements that name the user's modules, and give their top-level names."""
    constants = [None, None]  # Before each import stand its level and the names that it takes.
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_CONST", "LOAD_SMALL_INT"):
            constants.append(instruction.argval)
        elif instruction.opname == "IMPORT_NAME":
            with suppress(Exception):  # The policy meets the same error, should it come to that line.
                name = resolve_name("." * (constants[-2] or 0) + instruction.argval, package)
                if (spec := find_spec(name.partition(".")[0])) and _is_source_of_users(spec):
                    __import__(name, fromlist=constants[-1] or ())
                    yield spec.name
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _packages_imported_by(constant, package)


class Survey(NamedTuple):
    fingerprint: str
    size_bytes: int
    has_users_code: bool


def survey(value: Any) -> Survey | None:
    """What pickling `value` would give, or None if it cannot be pickled."""
    return _Fingerprinter(skips_unpicklable=False).survey(value)


def fingerprint(policy: Any) -> str | None:
    """The same for equal code and values, in any process. What cannot be pickled counts by its type alone."""
    found = _Fingerprinter(skips_unpicklable=True).survey(policy)
    return found.fingerprint if found else None


class _Hash:
    def __init__(self) -> None:
        self.hash, self.size_bytes = xxhash.xxh3_128(), 0

    def write(self, data: Any) -> None:
        self.hash.update(data)
        self.size_bytes += memoryview(data).nbytes


class _Fingerprinter(ByValuePickler):
    """Hashes a pickle from which all is taken out that differs between two runs of one script."""

    def __init__(self, skips_unpicklable: bool) -> None:
        self._hash = found = _Hash()
        super().__init__(found, buffer_callback=lambda buffer: found.write(buffer.raw()))
        self._skips_unpicklable = skips_unpicklable
        self._texts: dict[str | bytes, str | bytes] = {}

    def survey(self, value: Any) -> Survey | None:
        try:
            self.dump_policy(value)
        except Exception:  # What cannot be pickled may raise anything.
            return None
        return Survey(self._hash.hash.hexdigest(), self._hash.size_bytes, self.met_users_code)

    def persistent_id(self, value: Any) -> Any:
        """What is hashed in the place of `value`, or None for the value itself."""
        kind = type(value)
        if kind in _CONTAINERS:
            return self._plain(value)
        if kind is CodeType:
            return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
        if isinstance(value, RulePolicy | OutsidePolicy):
            return [policy_to_data(value)]
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):  # Its pickle holds an address.
            cells = value.detach().cpu().to_dense().contiguous().reshape(-1)
            return [str(value.dtype), list(value.shape), cells.view(torch.uint8).numpy()]
        if self._skips_unpicklable and is_data(value):
            if callable(value) and hasattr(value, "__wrapped__"):  # Such as Numba's, which holds a random id.
                return [value.__wrapped__]
            return found.fingerprint if (found := survey(value)) else kind.__qualname__
        return None

    def _plain(self, value: Any) -> Any:
        """A pickle tells which equal texts and tuples are one object, and the order of a set. Neither counts."""
        if isinstance(value, str | bytes):
            return self._texts.setdefault(value, value)
        if len(value) >= MANY_ENTRIES:
            with suppress(ValueError):  # It holds more than built-in values.
                return marshal.dumps(value, 2)
        if isinstance(value, dict):
            placed = any(key in value for key in _PLACES)
            return {key: it for key, it in value.items() if key not in _PLACES} if placed else None
        if isinstance(value, set | frozenset):
            return sorted(value, key=repr)
        return list(value) if isinstance(value, tuple) else None

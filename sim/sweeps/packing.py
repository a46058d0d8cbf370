"""Sending a plan to another process, so that it runs the very policy that this one holds."""

import pickle
from contextlib import ExitStack, suppress
from importlib import import_module

import cloudpickle

from sim.engine import Plan
from sim.errors import InputError
from sim.policy import RulePolicy, policy_to_data
from sim.sweeps.policy_source import PolicySource, own_module


def pack(plan: Plan) -> bytes:
    """The user's modules go with the policy, as they are in memory, so a worker needs none of their files.

    If they hold what cannot be sent, such as a connection, the worker imports them, and `unpack` compares the two.
    """
    if isinstance(plan.policy, RulePolicy):
        return bytes(cloudpickle.dumps((plan, [], None)))
    source = PolicySource(plan.policy, with_late_imports=True)
    if not source.imports_late:
        with ExitStack() as stack, suppress(Exception):  # What cannot be pickled may raise anything.
            for module in source.modules.values():
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
            return bytes(cloudpickle.dumps((plan, [], None)))
    try:
        return bytes(cloudpickle.dumps((plan, list(source.modules), source.digest)))
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"{policy_to_data(plan.policy)['name']} cannot be sent to other processes ({error}); "
            "make it a function in a module of its own, or use --workers 1",
            field="policy",
        ) from None


def unpack(packed: bytes) -> Plan:
    unpickled: tuple[Plan, list[str], str | None] = pickle.loads(packed)
    plan, modules, digest = unpickled
    # On a cluster they may be installed, and no digest covers an installed package.
    are_own = [own_module(import_module(name)) for name in modules]
    if modules and all(are_own) and PolicySource(plan.policy, with_late_imports=True).digest != digest:
        raise InputError(
            f"a worker that imports {', '.join(modules)} gets another policy than this process holds, as a file or a "
            "value has changed since it was imported here. Start Python anew and change neither, or use workers=1",
            field="policy",
        )
    return plan

"""`check` and `conforms`."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Unpack

from .._core.contract import Contract
from .._core.options import Options
from .._errors import UsageError
from .._reports.report import Report
from .._subjects.subject import BoundSubject
from .as_tests import make_test_function, run_contract
from .contracts import make_contract


def check(f: object, /, *strategies: object, **options: Unpack[Options]) -> Report:
    """Hold `f` to the laws, on inputs from one strategy per positional argument, and report on each law.

    Args:
        f: A function, a Flax NNX or Equinox module, or a `Steps`, `Distribution`, `Bijection` or `ArrayType`.
        *strategies: One for each positional argument, such as `jl.arrays("n")`. With none, annotations are read.
        reference: Gives the right answer. It gets NumPy arrays in 64 bits, unless it is a `jax_reference`.
        kwargs: Strategies or constants for keyword arguments, by name.
        laws: Names of laws and `@jl.law` functions. "all" stands for every built-in law, which is the default.
        tolerance: An error to allow, both relative and absolute, or a function of the arguments that gives the
            absolute error. A dict gives one for each law, with "all" for the rest.
        observe: A function that is applied to both sides before they are compared, or a dict of those by law.
        pinned: Calls from `jl.arguments`, which are tried first.
        skip: Reasons for leaving laws out, by law name.
        known: Limitations that are accepted, as `jl.Known`.
        examples: How many are drawn, before the boundary search adds more. The default is the Hypothesis profile's.
            With 0 only the pinned ones run.
        seed: Decides the examples. The default is `--hypothesis-seed`, or 0.
        strict: A warning is not ok.
        points: The marks of an exercise, in all or as a dict by law.

    Example:
        >>> x = jl.arrays("3", min_value=-3, max_value=3)
        >>> jl.check(jnp.sin, x, reference=np.sin, laws=["reference"], examples=3).ok
        True
    """
    return run_contract(make_contract(f, strategies, options))


def conforms(f: object, /, *strategies: object, **options: Unpack[Options]) -> Callable[..., None]:
    """The same as `check`, as a test. Bind it to a name that starts with `test_` for one pytest item per law.

    Args:
        f: A function, a module, a `Steps`, `Distribution`, `Bijection` or `ArrayType`. Also
            an `exercise`, or a dict of several subjects by name.
        *strategies: One for each positional argument, such as `jl.arrays("n")`. With none, annotations are read.
        reference: Gives the right answer. It gets NumPy arrays in 64 bits, unless it is a `jax_reference`.
        kwargs: Strategies or constants for keyword arguments, by name.
        laws: Names of laws and `@jl.law` functions. "all" stands for every built-in law, which is the default.
        tolerance: An error to allow, both relative and absolute, or a function of the arguments that gives the
            absolute error. A dict gives one for each law, with "all" for the rest.
        observe: A function that is applied to both sides before they are compared, or a dict of those by law.
        pinned: Calls from `jl.arguments`, which are tried first.
        skip: Reasons for leaving laws out, by law name.
        known: Limitations that are accepted, as `jl.Known`.
        examples: How many are drawn, before the boundary search adds more. The default is the Hypothesis profile's.
            With 0 only the pinned ones run.
        seed: Decides the examples. The default is `--hypothesis-seed`, or 0.
        strict: A warning is not ok.
        points: The marks of an exercise, in all or as a dict by law.

    Example:
        >>> test_abs = jl.conforms(jnp.abs, jl.arrays("3"), laws=["jit"], examples=3)
        >>> test_abs()  # outside pytest, a call runs all its laws
    """
    __tracebackhide__ = True
    if not isinstance(f, Mapping) or callable(f):
        return make_test_function({"": make_contract(f, strategies, options)}, sys._getframe(1))
    if not f:
        raise UsageError("f={} holds no subject.")
    contracts = {str(name): _rename(make_contract(each, strategies, options), str(name)) for name, each in f.items()}
    return make_test_function(contracts, sys._getframe(1))


def _rename(contract: Contract, name: str) -> Contract:
    is_bound = isinstance(contract.target, BoundSubject)
    return replace(contract, target=replace(contract.target, name=name)) if is_bound else contract

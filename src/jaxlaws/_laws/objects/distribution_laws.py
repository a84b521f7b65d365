"""The laws for `jl.Distribution`."""

import inspect
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np

from ..._arrays.pytrees import Tree, is_key, on_device, on_host
from ..._core.case import Case, example_of
from ..._core.example import Example, per_example, per_signature
from ..._core.law import Law, declares, law
from ..._core.observation import Findings, Observation, Unjudged, equal, failed, holds, skipped
from ..._core.selection import covering
from ..._errors import attempt
from ..._generation.call import Arguments, Marked
from ..._jaxpr import walker
from ..._numerics import thresholds
from ..._numerics.counting import find_dependence
from ..functions.basic import raises_nothing
from . import spellings
from .distribution import Instance, find_instance
from .lifting import derive_example, lift
from .multivariate import Multivariate
from .univariate import Univariate

EXAMPLES_OF_A_SHAPE = 5  # each costs many samples
NOT_COMPARED = "no batch was compared with its members, since it is not plain how its parameters are batched"
Member = Univariate | Multivariate
# Any parameters say as much as the simplest, and each try would cost as many samples again.
_by_its_parts = declares(
    select=covering("small", variants=3, each=EXAMPLES_OF_A_SHAPE), shrinks=False, reads_reference=False
)


@per_example
def _list_members(example: Example) -> list[Member]:
    instance = find_instance(example)
    kind = Univariate if math.prod(instance.event_shape) == 1 else Multivariate
    return [kind(instance, member) for member in instance.list_members()]


def _judge_members(case: Case, judge: Callable[[Any], Iterator[Observation]]) -> Iterator[Observation]:
    for member in _list_members(example_of(case)):
        try:
            with np.errstate(all="ignore"):
                seen = next(judge(member), skipped(""))
        except Unjudged as reason:
            seen = skipped(str(reason))
        yield replace(seen, message=member.instance.name_member(member.member) + seen.message) if seen.fault else seen


def _of_one_variable(case: Case, part: str) -> None:
    if math.prod(find_instance(example_of(case)).event_shape) != 1:
        raise Unjudged(f"`{part}` is judged only for one variable")


@_by_its_parts
@law
def normalised(case: Case) -> Findings:
    """The density integrates or sums to 1."""
    yield from _judge_members(case, lambda member: member.judge_total())


@_by_its_parts
@law
def samples(case: Case) -> Findings:
    """The samples follow the density, and the members of a batch are drawn independently."""
    yield from _judge_members(case, lambda member: member.judge_samples())
    if found := find_dependence(find_instance(example_of(case)).samples[:, :, 0], thresholds.CHANCE):
        yield failed(
            f"members {found[0]} and {found[1]} of the batch have a rank correlation of {found[2]:.2g}", "batch"
        )


@_by_its_parts
@law
def cdf(case: Case) -> Findings:
    """The CDF is the integral of the density."""
    _of_one_variable(case, "cdf")
    yield from _judge_members(case, Univariate.judge_cdf)


@_by_its_parts
@law
def quantile(case: Case) -> Findings:
    """The quantile function is the inverse of the density's integral."""
    _of_one_variable(case, "quantile")
    yield from _judge_members(case, Univariate.judge_quantile)


@_by_its_parts
@law
def moments(case: Case) -> Findings:
    """The mean and the variance are integrals of the density, and are not finite where those diverge."""
    for part in "mean", "variance", "stddev":
        for seen in _judge_members(case, lambda member: member.judge_moment(part)):  # noqa: B023
            yield skipped("") if seen.message == "it has no `stddev`" else seen


@_by_its_parts
@law
def entropy(case: Case) -> Findings:
    """The entropy is the mean of minus the log density."""
    yield from _judge_members(case, lambda member: member.judge_entropy())


@_by_its_parts
@law
def batch(case: Case) -> Findings:
    """`sample` and `log_prob` have the right shapes, and a batch of parameters agrees with its members."""
    instance = find_instance(example_of(case))
    shape = (*instance.batch_shape, *instance.event_shape)
    for count in (), (5,), (2, 1):
        x = instance.call(spellings.sample, instance.native, instance.key, count)
        yield holds(
            x.shape == (*count, *shape),
            f"a sample of shape {count} has the shape {x.shape}, and not {(*count, *shape)}",
        )
        got, wanted = (
            instance.call(spellings.read_part, instance.native, "log_prob", x).shape,
            (*count, *instance.batch_shape),
        )
        yield holds(got == wanted, f"log_prob of an array of shape {x.shape} has the shape {got}, and not {wanted}")
    yield from _compare_with_members(case, instance) if instance.batch_shape else _compare_with_a_stack(case, instance)


def _log_prob(instance: Instance, x: Tree) -> jax.Array:
    return instance.call(spellings.read_part, instance.native, "log_prob", x)


def _compare_with_members(case: Case, whole: Instance) -> Findings:
    """Only where it is plain which parameters have the batch's first axis."""
    count, arrays = whole.batch_shape[0], list(map(on_host, case.arrays))
    if count in (*whole.batch_shape[1:], *whole.event_shape):
        raise Unjudged(NOT_COMPARED)
    is_batched = [x.ndim >= len(whole.batch_shape) and x.shape[0] == count for x in arrays]
    for i in {0, count - 1} if count else ():
        member = Instance(
            example_of(case).with_arrays([x[i] if own else x for x, own in zip(arrays, is_batched, strict=True)])
        )
        is_one = not member.example.error and member.example.result.shape == case.result.shape[1:]
        if not is_one or member.batch_shape != whole.batch_shape[1:]:  # an object may hold its batch shape apart
            yield skipped(NOT_COMPARED)
        else:
            yield equal(
                _log_prob(whole, case.result)[i],
                _log_prob(member, case.result[i]),
                f"log_prob of member {i}",
                tolerance=1e-4,
            )


def _compare_with_a_stack(case: Case, one: Instance) -> Findings:
    """For a class that declares its batches. No other axis is as long as the stack, so none can broadcast with it."""
    if not isinstance(case.subject.make, type) or spellings.read_shape(one.native, "batch_shape") is None:
        raise Unjudged(NOT_COMPARED)
    if not case.arrays or any(map(is_key, case.arrays)):
        raise Unjudged(NOT_COMPARED)
    count = next(n for n in (2, 3, 5, 7, 11) if all(n not in x.shape for x in (*case.arrays, case.result)))
    members = [case.batch[i % len(case.batch)] for i in range(count)]
    stack = Instance(
        example_of(case).with_arrays([np.stack(x) for x in zip(*(m.arrays for m in members), strict=True)])
    )
    made = attempt(stack.make, list(map(on_device, stack.example.call.arrays)))
    if isinstance(made, Exception) or spellings.read_shape(made, "batch_shape") != (count,):
        raise Unjudged(NOT_COMPARED)
    x = np.stack([each.result for each in members])
    alone = np.stack([_log_prob(find_instance(example_of(each)), each.result) for each in members])
    together = stack.call(spellings.read_part, made, "log_prob", on_device(x))
    yield equal(together, alone, f"log_prob of {count} stacked parameters", tolerance=1e-4)
    drawn = stack.call(spellings.sample, made, one.key, (13,))
    yield holds(drawn.shape == (13, *x.shape), f"13 samples of {count} stacked parameters have the shape {drawn.shape}")


def _with_first(name: str, make: Any, function: Callable[..., Tree]) -> Callable[..., Tree]:
    """`function` of a distribution and one value, as a function of that value and the named parameters."""

    def called(value: Tree, /, *parameters: Tree, **keywords: Tree) -> Tree:
        return function(make(*parameters, **keywords), value)

    if not isinstance(own := attempt(inspect.signature, make), Exception) and name not in own.parameters:
        first = inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY)
        called.__signature__ = own.replace(parameters=[first, *own.parameters.values()])  # type: ignore[attr-defined]
    return called


def _prepend(value: Callable[[Example], Tree], example: Example) -> Arguments:
    given = example.call.to_arguments()
    return Arguments((value(example), *given.args), given.kwargs)


def _derive_sample(example: Example) -> Example:
    _, f = example.result, _with_first("key", example.context.subject.f.make, spellings.sample)
    return derive_example(example, "sample", f, partial(_prepend, lambda each: find_instance(each).key))


def _derive_pathwise_sample(example: Example) -> Example:
    """A sampler that rejects has an implicit gradient, which is right on average and is no slope of one draw."""
    derived = _derive_sample(example)
    names = () if derived.program.trace_error else map(walker.name_of, walker.equations(derived.program.jaxpr))
    if any(name in ("while", "random_gamma") or name.startswith("custom_") for name in names):
        raise Unjudged("the gradient of a sampler with a loop or a rule of its own is not judged")
    return derived


@per_signature
def _has_part(example: Example, part: str) -> bool:
    return not isinstance(
        attempt(spellings.read_part, find_instance(example).native, part, example.result), spellings.Lacks
    )


def _derive_part(part: str, example: Example) -> Example:
    """At the distribution's own sample."""
    if not _has_part(example, part):
        raise spellings.Lacks(f"it has no `{part}`")
    f = _with_first("value", example.context.subject.f.make, lambda made, x: spellings.read_part(made, part, x))
    return derive_example(example, part, f, partial(_prepend, _choose_point))


def _choose_point(example: Example) -> Tree:
    """Whole numbers are not differentiated by, even as floats."""
    x = on_host(example.result)
    return Marked(x, "nondiff") if _is_whole(example) else x


@per_signature
def _is_whole(example: Example) -> bool:
    instance = find_instance(example)
    x = np.asarray(instance.call(spellings.sample, instance.native, instance.key, (5,)), float)
    return bool((x == np.round(x)).all())


def _runs(case: Case) -> Findings:
    if isinstance(case.error, spellings.Lacks):
        raise case.error
    yield raises_nothing(case)


def make_catalogue(for_functions: dict[str, Law]) -> dict[str, Law]:
    """The laws for functions follow, on `log_prob`, `cdf` and `sample`. Sampling compiles slowly, so it gets fewer."""
    density = [(part, partial(_derive_part, part)) for part in ("log_prob", "cdf")]
    of_sample = dict.fromkeys(("jit", "vmap", "purity", "keys"), _derive_sample) | {"grad": _derive_pathwise_sample}
    laws = [lift(replace(for_functions["runs"], statement=_runs), [("", lambda example: example), *density])]
    laws += [normalised, samples, cdf, quantile, moments, entropy, batch]
    for name, each in for_functions.items():
        if name not in ("runs", "reference"):
            parts = [
                *(density if name != "keys" else ()),
                *([("sample", of_sample[name])] if name in of_sample else ()),
            ]
            laws.append(lift(replace(each, after=tuple(x for x in each.after if x != "reference")), parts))
    return {each.name: each for each in laws}

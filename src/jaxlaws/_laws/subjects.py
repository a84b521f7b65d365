"""The kinds of subject. This is the one place that decides which laws apply to what, and how its calls are drawn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
from hypothesis import strategies as st

from .._arrays.pytrees import is_array
from .._core.example import Reference
from .._core.law import Law, first_paragraph, order_laws
from .._core.options import Options, validate
from .._core.subject import Calls, Exercise, Subject
from .._errors import UsageError, show
from .._generation.annotations import from_annotations
from .._generation.call import Arguments, Marked
from .._subjects.subject import BoundSubject
from . import FOR_BIJECTIONS, FOR_DISTRIBUTIONS, FOR_EXERCISES, FOR_FUNCTIONS, FOR_MODULES, FOR_STEPS
from .array_types.adapter import ArrayType
from .array_types.laws import make_catalogue
from .array_types.operands import draw_operands, wrap_pinned
from .objects.bijection import Bijection
from .objects.distribution import Distribution
from .objects.modules import PureModule, is_module
from .steps.steps import Steps


def as_subject(f: object) -> Subject:
    """The first argument of `check` or `conforms`, as a subject of its kind."""
    if isinstance(f, ArrayType):
        return ArrayTypeSubject(f)
    if isinstance(f, Steps):
        return StepsSubject(f)
    if isinstance(f, Distribution):
        return DistributionSubject(f)
    if isinstance(f, Bijection):
        return BijectionSubject(f)
    if is_module(f):
        return LayerSubject(f)
    if isinstance(f, Exercise):
        return ModuleSubject(f) if f.is_module else ExerciseSubject(f)
    if not callable(f):
        raise UsageError(f"f={show(f)} is not callable.")
    return FunctionSubject(f)


@dataclass
class FunctionSubject(Subject):
    f: Any
    offered_laws = FOR_FUNCTIONS
    searches_boundaries = True

    def bind(self) -> BoundSubject | Exercise:
        return BoundSubject(*_name_and_module(self.f), self.f)

    def draw_calls(self, strategies: Sequence[object], options: Options) -> Calls:
        if strategies or (options.get("pinned") and not options.get("kwargs")):
            return _draw_calls(strategies, options)
        return _whole_calls(from_annotations(self.f, options.get("kwargs") or {}))


class LayerSubject(FunctionSubject):
    offered_laws = FOR_MODULES

    def bind(self) -> BoundSubject:
        return BoundSubject(*_name_and_module(self.f), PureModule(self.f))


class BijectionSubject(FunctionSubject):
    offered_laws = FOR_BIJECTIONS

    def bind(self) -> BoundSubject:
        return BoundSubject(*_name_and_module(self.f.make), self.f)

    def draw_calls(self, strategies: Sequence[object], options: Options) -> Calls:
        if not (strategies or options.get("pinned")):
            raise UsageError("jl.Bijection takes a strategy for its points, and then one for each parameter.")
        return _draw_calls(strategies, options)


class DistributionSubject(BijectionSubject):
    offered_laws = FOR_DISTRIBUTIONS
    searches_boundaries = False
    weight = 6  # each example is sampled, and judged in three parts

    def complete_options(self, strategies: Sequence[object], options: Options) -> Options:
        if options.get("reference"):
            raise UsageError("jl.Distribution takes no reference. To hold a sampler to SciPy, use jl.follows.")
        return options

    def draw_calls(self, strategies: Sequence[object], options: Options) -> Calls:
        return _draw_calls(strategies, options)


@dataclass
class ExerciseSubject(Subject):
    exercise: Exercise
    offered_laws = FOR_FUNCTIONS
    searches_boundaries = True
    is_graded = True

    def bind(self) -> Exercise:
        return self.exercise

    def choose_laws(self, options: Options) -> tuple[Law, ...]:
        """A student needs one finding per mistake, so some laws wait for all that come before them."""
        laws = order_laws(options.get("laws") or list(FOR_EXERCISES), FOR_FUNCTIONS | FOR_EXERCISES)
        reference = options.get("reference")
        task = first_paragraph(reference) if callable(reference) else ""
        if isinstance(reference, Reference) and reference.sets_domain:
            task = first_paragraph(reference.call).partition(">>>")[0].strip()
        laws = _put_values_first(laws)

        def wait(position: int, law: Law) -> Law:
            sentence = task if task and law.answers_for == "values" else law.sentence
            return replace(law, needs=tuple(earlier.name for earlier in laws[:position]), sentence=sentence)

        return tuple(wait(position, law) if law.waits else law for position, law in enumerate(laws))

    def draw_calls(self, strategies: Sequence[object], options: Options) -> Calls:
        return _draw_calls(strategies, options)


def _put_values_first(laws: Sequence[Law]) -> tuple[Law, ...]:
    """The laws that a stub would keep need the one that judges values. They stay ahead if an earlier law needs them."""
    judge = next((law for law in laws if law.answers_for == "values"), None)
    if judge is None:
        return tuple(laws)
    place = laws.index(judge)
    needed = {name for law in laws[: place + 1] for name in law.needs}
    waiting = [law for law in laws if law.waits_for_values and law.name not in needed]
    ordered = sorted(laws, key=lambda law: law in waiting or laws.index(law) > place)

    def wait(law: Law) -> Law:
        extended = [each.name for each in laws if each.name == law.extends]  # a wrong gradient has a wrong slope too
        return replace(law, needs=(*law.needs, judge.name, *extended)) if law in waiting else law

    return tuple(map(wait, ordered))


class ModuleSubject(ExerciseSubject):
    searches_boundaries = False
    is_graded = False
    owns_all_errors = True


@dataclass
class StepsSubject(Subject):
    steps: Steps
    offered_laws = FOR_STEPS
    weight = 4  # one example is a dozen calls

    def bind(self) -> BoundSubject:
        return BoundSubject(*_name_and_module(self.steps.step), self.steps)

    def complete_options(self, strategies: Sequence[object], options: Options) -> Options:
        reference = options.get("reference")
        if reference and not isinstance(getattr(reference, "call", reference), Steps):
            raise UsageError("The reference of jl.Steps is another jl.Steps.")
        if options.get("kwargs") or not (strategies or options.get("pinned")):
            raise UsageError(
                "jl.Steps takes a strategy for the argument of init, then one for each further one of step."
            )
        return options

    def draw_calls(self, strategies: Sequence[object], options: Options) -> Calls:
        if _draw_calls(strategies, options) is None:
            return None
        first, each = _whole_calls(Arguments(tuple(strategies[:1]))), _whole_calls(Arguments(tuple(strategies[1:])))
        turns = st.tuples(first, *[each] * self.steps.count)
        return turns.map(lambda calls: Arguments((*calls[0].args, *(turn.args for turn in calls[1:]))))


@dataclass
class ArrayTypeSubject(Subject):
    adapter: ArrayType
    weight = 10  # one draw of a type gives dozens of sets of operands
    script_options = ("known=[]",)  # or else the adapter's known limitations would excuse the finding

    @cached_property
    def offered_laws(self) -> Mapping[str, Law]:
        return make_catalogue(self.adapter)

    def bind(self) -> BoundSubject:
        return BoundSubject("array type", _name_and_module(self.adapter.values)[1], self.adapter)

    def complete_options(self, strategies: Sequence[object], options: Options) -> Options:
        has_own_judge = any(map(options.get, ("reference", "kwargs", "tolerance", "observe")))
        if strategies or has_own_judge or any(isinstance(law, Law) for law in options.get("laws") or ()):
            advice = "Give no strategy, reference or law of your own."
            raise UsageError(f"An ArrayType draws and judges its own values. {advice}")
        validate({"known": self.adapter.known, "skip": self.adapter.skip})
        skip = {**self.adapter.skip, **(options.get("skip") or {})}
        pinned = [wrap_pinned(self.adapter, pin) for pin in options.get("pinned") or ()]
        return {"known": self.adapter.known, **options, "skip": skip, "pinned": pinned}

    def draw_calls(self, strategies: Sequence[object], options: Options) -> Calls:
        return draw_operands(self.adapter)


def _name_and_module(f: object) -> tuple[str, str]:
    inner = getattr(f, "func", f)
    return getattr(inner, "__name__", type(inner).__name__), getattr(inner, "__module__", None) or ""


def _draw_calls(strategies: Sequence[object], options: Options) -> Calls:
    for position, given in enumerate(strategies, 1):
        if not isinstance(given, st.SearchStrategy | Marked | Arguments):
            raise UsageError(f"Argument {position} is {show(given)}, not a strategy. {_advice_for(given)}")
    if options.get("pinned") and not (strategies or options.get("kwargs")):
        return None
    return _whole_calls(Arguments(tuple(strategies), options.get("kwargs") or {}))


def _advice_for(given: object) -> str:
    """A static argument is never differentiated, so weights must not be passed as one."""
    if not any(map(is_array, jax.tree.leaves(given))):
        return "For a constant use jl.static(...)."
    return "Use jl.like(...) to draw arrays like these, or jl.pooled([...]) to check on these very values."


@st.composite
def _whole_calls(draw: st.DrawFn, given: Arguments) -> Arguments:
    def drawn(value: object) -> object:
        return draw(value) if isinstance(value, st.SearchStrategy) else value

    args, kwargs = tuple(map(drawn, given.args)), {name: drawn(value) for name, value in given.kwargs.items()}
    if len(args) == 1 and isinstance(args[0], Arguments):
        return draw(_whole_calls(Arguments(args[0].args, {**args[0].kwargs, **kwargs})))
    return Arguments(args, kwargs)

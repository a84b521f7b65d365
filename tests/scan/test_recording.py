"""What a recording keeps of the calls that it sees, in this process."""

import functools
import threading
from types import ModuleType, SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxlaws._scan.listing import list_subjects
from jaxlaws._scan.objects import put_together, take_apart
from jaxlaws._scan.recording import recorder, snapshots
from jaxlaws._scan.recording.store import Store

X = np.array([[0.5, 1.5, 2], [-1, 0.25, 3]], "float32")
SOURCE = """
import functools, jax, jax.numpy as jnp

def _doubling(f):
    @functools.wraps(f)
    def wrapper(*args, **kwargs):
        return 2 * f(*args, **kwargs)
    return wrapper

def add(x, y, scale=1):
    if scale == "bad":
        raise ValueError(scale)
    return x + y

def outer(x):
    return add(x, x)

def hold(thing, x):
    return x

@_doubling
def first(x): return x
@_doubling
def second(x): return -x

compiled = jax.jit(lambda x: x * 3)
with_one = functools.partial(add, 1.0)

class Base:
    def apply(self, x): return x
    def _hidden(self): pass
    @classmethod
    def make(cls, x): return x
    @staticmethod
    def tool(x): return x
    size = property(lambda self: 1)

class Derived(Base):
    def __call__(self, x): return x
"""


@pytest.fixture
def lib():
    module = ModuleType("lib")
    exec(SOURCE, vars(module))
    return module


@pytest.fixture
def record(lib, tmp_path):
    """Runs a function under the recorder, and gives each subject's calls as `(args, kwargs)`."""

    def restore(call):
        leaves = [getattr(each, "values", each) for each in call.leaves]
        return snapshots.restore_snapshot(call.rest, leaves)

    def run(test):
        store, names = Store(tmp_path), list_subjects(lib)
        with recorder.Recorder(lib, names, store).recording():
            test()
        return {name: list(map(restore, store.load(name, 2**30))) for name in names if store.has(name)}

    return run


def test_functions_and_methods_are_listed(lib):
    functions = ["add", "outer", "hold", "first", "second", "compiled", "with_one"]
    methods = [f"{cls}.{name}" for cls in ("Base", "Derived") for name in ("apply", "make", "tool")]
    assert sorted(list_subjects(lib)) == sorted([*functions, *methods, "Derived.__call__"])


def test_a_call_has_one_spelling_and_one_that_raises_is_not_kept(lib, record):
    def test():
        lib.add(y=X, x=X)
        lib.add(X, X, 1)
        with pytest.raises(ValueError):
            lib.add(X, X, "bad")

    ((args, kwargs),) = record(test)["add"]
    assert (np.array_equal(args, [X, X]), kwargs) == (True, {})


@pytest.mark.parametrize(
    ("call", "names"),
    [
        (lambda lib: lib.first(X), {"first"}),
        (lambda lib: lib.compiled(X), {"compiled"}),
        (lambda lib: lib.with_one(X), {"with_one", "add"}),
        (lambda lib: lib.outer(X), {"outer", "add"}),
        (lambda lib: lib.Derived().apply(X), {"Derived.apply"}),
        (lambda lib: lib.Base().apply(X), {"Base.apply"}),
        (lambda lib: lib.Derived.make(X), {"Derived.make"}),
        (lambda lib: lib.Base.tool(X), {"Base.tool"}),
    ],
)
def test_a_call_goes_to_its_own_name(call, names, lib, record):
    found = record(lambda: call(lib))
    assert found.keys() == names
    assert all(np.array_equal(calls[0][0][-1], X) for calls in found.values())


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda add: jax.jit(add)(X, 2 * X), (X, 2 * X)),
        (lambda add: jax.jit(add)(y=X, x=2 * X), (2 * X, X)),
        (lambda add: jax.jit(lambda a, b: add(b, a))(X, 2 * X), (2 * X, X)),
        (lambda add: jax.jit(functools.partial(add, X))(2 * X), (X, 2 * X)),
        (lambda add: jax.jit(jax.vmap(add, (1, None)))(X, X[:, 2]), (X[:, 0], X[:, 2])),
        (lambda add: jax.grad(lambda a: add(a, 2 * X).sum())(X), (X, 2 * X)),
        (lambda add: jax.jit(lambda a: add(a, a + 1))(X), (X, None)),
    ],
)
def test_the_values_behind_tracers_are_found_or_left_unknown(call, expected, lib, record):
    ((args, _),) = record(lambda: call(lib.add))["add"]
    assert list(map(np.array_equal, args, expected)) == [True, True]


def test_arrays_are_copied_before_the_function_or_the_test_changes_them(lib, record):
    x = X.copy()
    ((args, _),) = record(lambda: [lib.first(x), x.fill(0)])["first"]
    assert np.array_equal(args[0], X)


def test_what_no_pickle_holds_costs_no_call(lib, record):
    things = {"lock": threading.Lock(), "lines": iter(x for x in "ab"), "f": jax.nn.relu, "g": lambda x: x + 1}
    (((kept, _), _),) = record(lambda: lib.hold(things, X))["hold"]
    assert (kept["f"] is jax.nn.relu, kept["g"](1), kept["lock"].locked()) == (True, 2, False)
    assert isinstance(kept["lines"], snapshots.NotRecorded)


def test_a_loop_leaves_room_for_a_later_option(lib, record):
    found = record(lambda: [*(lib.add(X + i, X) for i in range(500)), lib.add(X, X, "late")])["add"]
    assert (len(found), {"scale": "late"} in [kwargs for _, kwargs in found]) == (
        recorder.MAX_CALLS_OF_A_SHAPE + 1,
        True,
    )


def test_a_call_past_the_limit_is_passed_over_with_its_reason(lib, record, tmp_path):
    assert record(lambda: lib.first(jnp.zeros(snapshots.MAX_BYTES // 4 + 1))) == {"first": []}
    assert "more than 8 MiB" in Store(tmp_path).load_reason("first")


def test_an_array_that_an_object_holds_twice_is_one_input():
    inner = SimpleNamespace(scale=X)
    parts = take_apart(SimpleNamespace(inner=inner, again=inner, s=X, other=2 * X), opens_plain_objects=True)
    made = put_together(jax.tree.map(lambda x: -x, parts))
    assert parts.layout.paths == (".s", ".other")
    assert made.s is made.again.scale and np.array_equal(made.inner.scale, -X) and inner.scale is X

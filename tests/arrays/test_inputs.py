"""How the input of a finding is written."""

import functools
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxlaws as jl
from jaxlaws._arrays import formatting
from jaxlaws._generation.call import Call, Marked
from tests.support import only

pytestmark = pytest.mark.fast
ONE, ZERO = np.float32(1), np.float32(0)


def lines(f, *args, **kwargs):
    return [line.strip() for line in Call.of(jl.arguments(*args, **kwargs)).describe(f).splitlines()]


def filled(shape, *entries, fill=0, dtype="float32"):
    array = np.full(shape, fill, dtype)
    for index, value in entries:
        array[index] = value
    return array


@pytest.mark.parametrize(
    ("array", "text"),
    [
        (filled(3, (1, 2)), "[0, 2, 0]"),
        (filled(0), "[]"),
        (filled(100), "all 0"),
        (filled(100, (37, 2.5)), "all 0 except 2.5 at [37]"),
        (filled((4, 5, 6), ((2, 3, 1), -1)), "all 0 except -1 at [2, 3, 1]"),
        (filled((9, 4), (np.s_[2:4], 1)).T.copy().T, "all 0 except 1 at [2, 0:4], 1 at [3, 0:4]"),
        (filled(50, (0, -0.0)), "all 0 except -0 at [0]"),
        (filled(50, (9, 1), fill=np.nan), "all nan except 1 at [9]"),
        (filled(50, (9, 1), dtype=bool), "all False except True at [9]"),
        (filled(50, (9, 1j), dtype="complex128"), "all 0j except 1j at [9]"),
        (filled(50, (9, 3), dtype=jnp.bfloat16), "all 0 except 3 at [9]"),
        (filled(50, (np.s_[25:], 7)), "0 at [0:25], 7 at [25:50]"),
        (np.array([None] * 20), "[None, None, None, ..., None, None, None]"),
        (np.array(["ab"] * 20 + ["c"]), "all ab except c at [20]"),
        (np.arange(14), str(list(range(14)))),
        (np.arange(1000), "[0, 1, 2, ..., 997, 998, 999]"),
        (np.where(np.arange(99) == 50, np.nan, np.arange(99)), "[0, 1, 2, ..., 96, 97, 98] with nan at [50]"),
    ],
)
def test_runs_of_one_value_are_collapsed(array, text):
    assert formatting.collapse(array) == text


def test_a_line_stays_short_and_keeps_what_is_not_finite():
    assert formatting.collapse(filled(999, (np.s_[:90:3], 1), (500, np.inf))).endswith("inf at [500], and 23 more")
    assert len(formatting.collapse(np.random.default_rng(0).random((7,) * 6))) < 330


def test_each_argument_has_a_line_and_a_name():
    def f(x, mode, *rest, act, axes, mask, scale):
        return x

    options = {"act": jax.nn.relu, "axes": (0, 1), "mask": None, "scale": functools.partial(jnp.round, decimals=2)}
    assert lines(f, ONE, "a  b", True, Marked(np.ones(1, "int8"), "static"), object(), **options) == [
        "x = float32[] 1",
        "mode = 'a  b'",
        "rest[0] = True",
        "rest[1] = NumPy int8[1] [1]",
        "rest[2] = <object object>",
        "act = relu",
        "axes = (0, 1)",
        "mask = None",
        "scale = partial(round, decimals=2)",
    ]
    assert lines(f) == ["no arguments"]
    assert str(Call.of(jl.arguments(ONE, axis=0))) == "args[0] = float32[] 1; axis = 0"


@jax.tree_util.register_pytree_with_keys_class
@dataclass
class Normal:
    loc: object
    scale: object

    def tree_flatten_with_keys(self):
        return [(jax.tree_util.GetAttrKey(f"_{name}"), value) for name, value in vars(self).items()], None

    @classmethod
    def tree_unflatten(cls, _, children):
        assert not any(isinstance(child, str) for child in children)
        return cls(*children)


def test_leaves_go_by_their_paths():
    def log_prob(self, value):
        return value

    args = Normal(ONE, None), {"a": [ZERO], "b": ()}
    assert lines(log_prob, *args) == [
        "self._loc = float32[] 1",
        "self._scale = None",
        "value['a'][0] = float32[] 0",
        "value['b'] = ()",
    ]
    assert Call.of(jl.arguments(*args)).names(log_prob) == ["self._loc", "value['a'][0]"]


def test_a_large_tree_keeps_the_leaves_that_are_not_zero():
    assert lines(lambda tree, x: x, [*[ZERO] * 299, ONE], ZERO) == [
        "tree[299] = float32[] 1",
        "tree has 299 more leaves (all zero); at most 29 are shown",
        "x = float32[] 0",
    ]
    found = lines(lambda a, b: a, [ONE] * 300, [ONE] * 300)
    assert (len(found), found[-1]) == (32, "b has 285 more leaves (285 not all zero); at most 15 are shown")


def test_steps_and_operands_have_the_names_of_their_messages():
    steps = jl.Steps(lambda params: params, lambda state, grads: state)
    assert lines(steps, ONE, ({"w": ZERO},), ({"w": ONE},)) == [
        "init's params = float32[] 1",
        "step 1's grads['w'] = float32[] 0",
        "step 2's grads['w'] = float32[] 1",
    ]
    assert lines(jl.ArrayType(list, view=np.asarray), ONE, 2.0) == ["x = float32[] 1", "y = 2.0"]


def test_the_lines_of_a_finding_stand_under_each_other():
    found = only("runs", lambda x, n: 1 / n, pinned=[jl.arguments(ONE, 0)], examples=0)
    assert "\ninput: x = float32[] 1\n       n = 0\n" in found.message

"""Settings that users have on raise no false alarm, and hide nothing."""

import jax
import jax.numpy as jnp
import pytest

import jaxlaws as jl
from jaxlaws._subjects.loading import Source
from tests.specimens.functions import reads_a_value
from tests.support import RIGHT_SUM, findings, only, write

FOUR = jl.arrays("4", min_value=-3, max_value=3)


def needs_an_ambient_mesh():
    if not hasattr(jax, "set_mesh"):
        pytest.skip("this JAX has no set_mesh")


def ambient_mesh(kind="Explicit"):
    needs_an_ambient_mesh()
    return jax.set_mesh(jax.make_mesh((4,), ("data",), axis_types=(jax.sharding.AxisType[kind],)))


SETTINGS = {
    "an Explicit mesh": ambient_mesh,
    "an Auto mesh": lambda: ambient_mesh("Auto"),
    "a transfer guard": lambda: jax.transfer_guard("disallow_explicit"),
    "key reuse": lambda: jax.debug_key_reuse(True),
    "no jit": jax.disable_jit,
    "NaN checks": lambda: jax.debug_nans(True),
    "strict promotion": lambda: jax.numpy_dtype_promotion("strict"),
    "another device": lambda: jax.default_device(jax.devices()[1]),
}


@pytest.mark.parametrize("name", SETTINGS)
def test_a_right_function_is_spared(name):
    with jax.threefry_partitionable(True), SETTINGS[name]():  # else the draws depend on sharding
        report = jl.check(lambda key, x: x * jax.random.normal(key, x.shape), jl.keys(), FOUR, examples=4)
    assert (findings(report), report.ok) == ({}, True), report


def test_jit_is_still_tried_where_it_is_switched_off():
    with jax.disable_jit():
        assert only("jit", reads_a_value, FOUR, examples=1).status == "failed"


def test_a_function_that_needs_the_ambient_mesh_keeps_it():
    with ambient_mesh():
        report = jl.check(
            lambda x: jax.sharding.reshard(x, jax.P("data")), FOUR, laws=["runs", "placement"], examples=2
        )
    assert (report.ok, "ambient mesh" in report.results[1].message) == (True, True)


def test_what_a_solution_sets_holds_only_while_it_runs(tmp_path):
    needs_an_ambient_mesh()
    sets = "import jax\njax.set_mesh(jax.make_mesh((4,), ('i',)))\njax.enable_x64(True).__enter__()\n"

    def state():
        return jax.sharding.get_abstract_mesh().axis_names, jnp.ones(1).dtype.name

    loaded = Source.of(str(write(tmp_path, {"mine.py": sets + RIGHT_SUM}) / "mine.py")).load()
    assert state() == ((), "float32")
    with loaded.scope():
        assert state() == (("i",), "float64")
    assert state() == ((), "float32")

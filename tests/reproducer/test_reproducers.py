"""A reproducer, pasted into a new interpreter somewhere else, fails as the check did."""

import functools
import re

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxlaws as jl
from jaxlaws._errors import shorten
from tests.laws.functions.test_function_laws import ALONE
from tests.specimens import functions as specimens
from tests.support import FILLED, VECTORS, only, python, write

EACH_IN_TURN = """
import pathlib, traceback
for path in sorted(pathlib.Path().glob("*.py")):
    try:
        exec(compile(path.read_text(), path, "exec"), {"__name__": "__main__"})
    except AssertionError as failure:
        path.with_suffix(".out").write_text(str(failure))
    except Exception:
        traceback.print_exc()
"""


def assert_repeated(found, folder):
    write(folder, {f"{number:02}.py": each.reproducer for number, each in enumerate(found)})
    assert python("-c", EACH_IN_TURN, cwd=folder).stderr == ""
    for number, each in enumerate(found):
        assert each.status in ("failed", "warned")
        repeated = re.sub(r" \((ordinary|boundary|extreme)\):", ":", (folder / f"{number:02}.out").read_text())
        assert f"{each.law} {each.status}: {each.message.splitlines()[0]}" in repeated


def test_one_for_every_law(tmp_path):
    found = [only(law, f, VECTORS, reference=specimens.double, examples=20) for law, f in ALONE.items()]
    assert_repeated(found, tmp_path)


def test_functions_and_inputs_of_every_kind(tmp_path):
    offset, layer = np.float32(0.25), eqx.nn.Linear(2, 1, key=jax.random.key(0))

    def shifted(x, by=offset, *, table):
        return {"y": jnp.asarray(x) + by + table["t"][0]}

    @jl.law(needs=["runs"])
    def is_small(case):
        yield jl.holds((abs(case.result) < offset).all(), "too large")

    def reference(f, *strategies, right, **options):
        return only("reference", f, *strategies, reference=right, examples=20, **options)

    odd = jl.arrays("2", ["bfloat16", "complex64"], allow_nan=True)
    found = [
        reference(lambda x: x + offset, odd, right=lambda x: x, tolerance=0.001, observe=abs),
        reference(shifted, FILLED, right=lambda x, table: {"y": x}, kwargs={"table": {"t": (1.5, None)}}),
        reference(functools.partial(jnp.roll, shift=1), FILLED, right=np.sort),
        reference(lambda x: x.at[300:].set(0), VECTORS, right=np.asarray),
        reference(lambda m, x: m(x), jl.like(layer), jl.nondiff(jl.arrays("2")), right=lambda m, x: m.weight @ x),
        reference(jax.random.uniform, jl.keys(), right=lambda key: 2.0),
        reference(lambda x, t: x + t, FILLED, jl.static(np.ones(1)), right=lambda x, t: x),
        only("grad", jnp.round, FILLED, reference=jl.jax_reference(lambda x: x)),
        jl.check(jnp.negative, FILLED, laws=[is_small]).results[-1],
    ]
    assert_repeated(found, tmp_path)
    assert 'offset = np.array(0.25, "float32")\njl.check(\n    lambda x: x + offset,' in found[0].reproducer


def test_what_would_take_kilobytes_of_pickle_is_asked_for_by_name():
    wrong = specimens.with_slope(jnp.sin, lambda x, t: t)
    found = only("grad", wrong, FILLED)
    assert "# Run this where `custom_jvp` is your" in found.reproducer
    with pytest.raises(AssertionError, match="grad failed"):
        exec(found.reproducer, {"custom_jvp": wrong})


def test_it_arranges_the_devices_that_it_needs():
    found = only("placement", specimens.goes_through_the_host, FILLED)
    assert "placement failed" in python("-c", f"import os; del os.environ['XLA_FLAGS']\n{found.reproducer}").stderr


@pytest.mark.slow
def test_from_a_script_with_clashing_names_and_64_bits(tmp_path):
    script = """
        import jax, jax.flatten_util, jax.numpy as np, jaxlaws as jl
        jax.config.update("jax_enable_x64", True)
        def f(x):
            return x
        right = f
        def f(x):
            return jax.flatten_util.ravel_pytree(x + 1)[0]
        negated = jax.custom_vjp(right)
        negated.defvjp(lambda x: (x, None), lambda _, weights: (-weights,))
        for name, (g, law) in enumerate([(f, "reference"), (lambda x: x * np.float64(2), "dtype"), (negated, "grad")]):
            (found,) = jl.check(g, jl.arrays("1"), reference=right, laws=[law], examples=1).results
            open(f"{name}.txt", "w").write(found.reproducer)
    """
    python("script.py", cwd=write(tmp_path, {"script.py": script}))
    assert "reference failed" in python("0.txt", cwd=tmp_path).stderr
    assert "dtype failed" in python("1.txt", cwd=tmp_path).stderr
    assert "# Run this where your own negated is defined." in (tmp_path / "2.txt").read_text()


def test_it_imports_public_names_and_prints_no_long_pickle():
    assert "    jax.nn.relu,\n" in only("reference", jax.nn.relu, FILLED, reference=np.abs).reproducer
    noise = [jl.arguments(np.random.default_rng(0).random(5000, "float32"))]
    assert only("reference", jnp.sort, pinned=noise, reference=np.abs, examples=0).reproducer.startswith(
        "# The input is too large"
    )
    assert len(only("export", specimens.mistakes_a_symbol, FILLED).reproducer) < 2000


def test_text_is_cut_between_words():
    assert shorten("got 12345 for x", 8) == "got ..."

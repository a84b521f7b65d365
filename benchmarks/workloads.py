"""What is measured: correct functions with their domains, and solutions to grade."""

import json
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent


def functions():
    """By name: the function, its reference, and the shape of each float32 argument. All lie between -10 and 10."""
    import jax
    import jax.numpy as jnp
    import numpy as np
    import scipy.special

    return {
        "sum": (jnp.sum, np.sum, ["n"]),
        "cumsum": (jnp.cumsum, np.cumsum, ["n"]),
        "var": (jnp.var, np.var, ["n"]),
        "matmul": (jnp.matmul, np.matmul, ["m k", "k n"]),
        "silu": (jax.nn.silu, lambda x: x * scipy.special.expit(x), ["n"]),
        "softmax": (jax.nn.softmax, lambda x: scipy.special.softmax(x, -1), ["b n"]),
        "logsumexp": (jax.nn.logsumexp, scipy.special.logsumexp, ["n"]),
        "squared error": (lambda a, b: jnp.mean((a - b) ** 2), lambda a, b: np.mean((a - b) ** 2), ["n", "n"]),
    }


def write_solutions(folder, count):
    """Right and wrong ones for all four exercises, in the same mix for any multiple of 40."""
    labelled = tomllib.loads((ROOT / "tests/specimens/solutions.toml").read_text())["solution"]
    forty = [labelled[i * len(labelled) // 40] for i in range(40)]
    for number in range(count):
        (folder / f"s{number:03}.py").write_text(forty[number % 40]["source"], encoding="utf-8")


def write_samples(path, count, distinct):
    """Fenced answers to one exercise, of which every other is wrong."""
    answers = (f"def polymorphic_sum(x):  # {n % distinct}\n    return x.sum() + {n % 2}\n" for n in range(count))
    lines = (json.dumps({"task_id": "polymorphic_sum", "completion": f"```python\n{each}```"}) for each in answers)
    path.write_text("\n".join(lines))


def write_library(folder, count, calls):
    """A file of different functions, and a script that calls each at many lengths."""
    functions = (f"def f{n}(x):\n    return jnp.sin(x) * {n + 2}\n" for n in range(count))
    (library := folder / "library.py").write_text("\n".join(["import jax.numpy as jnp\n", *functions]))
    lines = (
        f"library.f{n}(np.linspace(-1, {i}, 2 + {i % 20}, dtype='float32'))" for n in range(count) for i in range(calls)
    )
    (script := folder / "calls.py").write_text("\n".join(["import library", "import numpy as np", *lines]))
    return library, script

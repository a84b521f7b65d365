"""Each private name is removed in turn, and only `_compat` and the bridge may use one."""

import importlib.metadata
import pkgutil
import re

import jax
import pytest

from jaxlaws._compat import compat, compile_cache, hypothesis_internals, private_names, settings
from jaxlaws._errors import summary
from jaxlaws._workers.blame import our_error_in
from tests.support import ROOT

pytestmark = pytest.mark.fast

REQUIRED = [path for path, loss in private_names.NAMES.items() if loss is private_names.REQUIRED]


def probe_without(path):
    """The name is back afterwards, since its own library needs it."""
    parent, _, name = path.rpartition(".")
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(pkgutil.resolve_name(parent), name, raising=False)
        return private_names.probe()


@pytest.mark.parametrize("path", REQUIRED)
def test_a_missing_required_name_is_our_error_and_names_the_release(path):
    with pytest.raises(ImportError) as raised:
        probe_without(path)
    package = path.partition(".")[0]
    assert f"{path} is not in {package} {importlib.metadata.version(package)}" in our_error_in(summary(raised.value), 0)


@pytest.mark.parametrize("path", [path for path in private_names.NAMES if path not in REQUIRED])
def test_the_engine_does_without_an_optional_name(path, monkeypatch):
    monkeypatch.setattr(private_names, "_HOLDERS", probe_without(path))
    monkeypatch.setattr(settings, "_readers", vars(settings)["_readers"].__wrapped__)
    assert private_names.get(path.rpartition(".")[2]) is None
    changes = settings.watch()
    with compile_cache.reusing(), jax.numpy_rank_promotion("warn"):
        assert jax.jit(lambda x: x + 1)(1) == 2
        assert ("local", "numpy_rank_promotion") in changes()
    assert bool(compat.backend()) != path.endswith("backends_are_initialized")
    assert hypothesis_internals.forced_seed() is private_names.get("global_force_seed")


def test_private_names_stay_in_their_table():
    private = re.compile(r"jax\._src|hypothesis\.internal|_hypothesis_internal|\b_prim\b")
    files = (ROOT / "src/jaxlaws").rglob("*.py")
    users = {file.name for file in files if private.search(file.read_text(encoding="utf-8"))}
    assert users == {"private_names.py", "_names.py"}

"""The pytest plugin, in this checkout and in other people's suites."""

import pytest

from tests.support import RIGHT_SUM, WRONG_SUM, pytest_run, python, write

SUM, COUNT = "properties/test_polymorphic_sum.py", "properties/test_count_jaxpr_eqns.py"


def test_each_implementation_gets_an_item_per_law_and_missing_exercises_are_skipped(tmp_path):
    own_reference = "from reference import total as polymorphic_sum\n"
    files = {"a/mine.py": own_reference, "a/reference.py": "from jax.numpy import sum as total", "wrong.py": WRONG_SUM}
    write(tmp_path, files)
    run = pytest_run(SUM, COUNT, "-n2", f"--impl={tmp_path}/a/mine.py", "--impl=wrong", PYTHONPATH=str(tmp_path))
    assert "1 failed, 7 passed, 14 skipped" in run.stdout
    assert "wrong does not define count_jaxpr_eqns" in run.stdout
    assert "test_polymorphic_sum[wrong-reference]" in run.stdout
    assert "_runner" not in run.stdout


def test_an_unusable_implementation_is_one_error_with_its_cause(tmp_path):
    write(tmp_path, {"typo.py": RIGHT_SUM.replace("polymorphic", "polymorfic"), "broken.py": "def f(:\n"})
    names = [tmp_path / "typo.py", tmp_path / "broken.py", tmp_path / "absent.py", "no_such_module"]
    run = pytest_run(SUM, *(f"--impl={name}" for name in names))
    assert run.returncode == 1
    assert " 4 errors in " in run.stdout
    for words in "'polymorfic_sum'", "SyntaxError", "there is no such file", "No module named 'no_such_module'":
        assert words in run.stdout


def test_it_is_inert_in_a_suite_that_does_not_use_it(tmp_path):
    suite = {
        "conftest.py": "def pytest_addoption(parser): parser.addoption('--impl')",
        "test_plain.py": """
            import os, sys
            def test_plain(request):
                assert request.config.pluginmanager.has_plugin("jaxlaws")
                assert not {"jax", "numpy"} & sys.modules.keys()
                assert os.environ["XLA_FLAGS"] == ""
                assert request.config.getoption("--impl") == "theirs"
        """,
    }
    alone = {"XLA_FLAGS": "", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    assert "1 passed" in pytest_run("-p", "jaxlaws", "--impl=theirs", cwd=write(tmp_path, suite), **alone).stdout


@pytest.mark.slow
def test_the_seed_and_the_profile_reach_the_runner(tmp_path):
    logging = RIGHT_SUM.replace("    return", "    x.tolist(), open(LOG, 'a').write(f'{x.shape}{x}\\n')\n    return")

    def inputs(name, *options):
        write(tmp_path, {"logs.py": f"LOG = {str(tmp_path / name)!r}\n{logging}"})
        assert pytest_run(SUM, "-k", "runs", f"--impl={tmp_path}/logs.py", *options).returncode == 0
        return (tmp_path / name).read_text()

    quick = inputs("quick", "--hypothesis-profile=quick")
    assert quick.count("(") == 25 + 1  # and the pinned one
    assert inputs("zero", "--hypothesis-profile=quick", "--hypothesis-seed=0") == quick
    assert inputs("other", "--hypothesis-profile=quick", "--hypothesis-seed=7") != quick


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("", "--xla_force_host_platform_device_count=4"),
        ("--xla_dump_to=x", "--xla_dump_to=x --xla_force_host_platform_device_count=4"),
        ("--xla_force_host_platform_device_count=2", "--xla_force_host_platform_device_count=2"),
    ],
)
def test_conftest_keeps_the_users_flags(given, expected):
    assert (
        python("-c", "import conftest, os; print(os.environ['XLA_FLAGS'])", XLA_FLAGS=given).stdout == f"{expected}\n"
    )


def test_with_a_backend_of_one_device_the_law_that_needs_more_says_so():
    start = "import jax, pytest; jax.devices(); pytest.main(['properties/test_device_put_then_double.py'])"
    run = python("-c", start, XLA_FLAGS="", JAX_PLATFORMS="cpu")
    assert "6 passed, 1 skipped" in run.stdout
    assert "needs several devices" in run.stdout

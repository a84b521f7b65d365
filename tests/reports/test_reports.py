"""JSON reports: written by pytest, stored, and merged."""

import json
import re
import shutil
import socket
import subprocess
import sys

import jax.numpy as jnp
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import jaxlaws as jl
from jaxlaws._reports import storage
from tests.specimens.functions import without_a_derivative
from tests.support import FILLED, ROOT, WRONG_SUM, jaxlaws, only, pytest_run, subjects, write

STORED = ROOT / "tests/specimens/report-schema-1.json"
FIRST_FIELDS = "law", "status", "compared", "message", "reproducer"
SOME = ["--ignore=properties/quax_bridge", "-k", "test_polymorphic_sum or no_static_count"]


def test_a_stored_report_opens_whole(tmp_path):
    storage.save(tmp_path / "again.json", storage.load(STORED))
    again = json.loads((tmp_path / "again.json").read_text())
    for subject in again["subjects"]:
        subject["results"] = [{name: each[name] for name in FIRST_FIELDS} for each in subject["results"]]
    assert again == json.loads(STORED.read_text())


def test_a_result_says_in_fields_what_its_message_says():
    report = jl.check(
        lambda x: jnp.nextafter(x * float(x[0]), 0), FILLED, laws=["jit", "vmap", "cache"], skip={"cache": "no"}
    )
    jit, vmap, cache = report.results
    assert jit.asks == "The compiled function gives what the eager one does."
    assert (jit.blocked_by, vmap.blocked_by, cache.waived_by, vmap.waived_by) == (None, "jit", "skip=", None)
    assert only("grad", without_a_derivative, FILLED).not_judged[0].startswith("reverse mode is not offered")


def test_a_report_without_those_fields_gets_them_from_its_messages():
    def migrated(status, message):
        stored = {"name": "f", "source": "", "results": [{"law": "a", "status": status, "message": message}]}
        return storage.report_of(stored).results[0]

    assert migrated("failed", "got 1\ninput: 2\nasks: Be right.").asks == "Be right."
    assert migrated("skipped", "cannot be judged until the error under `runs` is mended").blocked_by == "runs"
    assert migrated("skipped", "waived by --skip-law").waived_by == "--skip-law"


results = st.builds(jl.Result, st.text(), st.sampled_from(jl.Status), st.integers(0), st.text(), st.text())
reports = st.builds(jl.Report, st.text(), st.text(), st.lists(results).map(tuple), st.booleans(), st.text())


@settings(deadline=None, derandomize=True, suppress_health_check=[HealthCheck.too_slow])
@given(reports=st.lists(reports, max_size=3).map(tuple))
def test_any_report_survives_the_round_trip(reports, tmp_path_factory):
    stored, path = storage.Stored({"jax": "0"}, reports), tmp_path_factory.getbasetemp() / "round.json"
    storage.save(path, stored)
    assert storage.load(path) == stored


def test_merged_runs_lead_with_what_differs(tmp_path):
    older = json.loads(STORED.read_text())
    older["environment"]["jax"] = "0.4.38"
    changed = older["subjects"][0]["results"][0]
    changed["status"] = "known"
    write(tmp_path, {"old.json": json.dumps(older).encode("utf-16")})
    run = jaxlaws("report", STORED, "old.json", "--html=r.html", cwd=tmp_path)
    title, header, row = (line.split() for line in run.stdout.splitlines()[:3])
    assert (title, header, row[-3:]) == (["Differs", "(1)"], ["law", "0.4.38", "0.10.2"], ["runs", "known", "passed"])
    page = (tmp_path / "r.html").read_text()
    assert page.index("Differs") < page.index("Wrong wherever it ran") < page.index("The same everywhere")
    assert run.returncode == 1


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[:200], "cut short"),
        (lambda text: "[]", 'an object with "schema"'),
        (lambda text: text.replace('"schema": 1', '"schema": 2'), "its schema is 2"),
        (lambda text: text.replace('"results"', '"outcomes"'), '"results" is missing'),
        (lambda text: text.replace('"passed"', '"fine"'), "'fine' is not a valid Status"),
    ],
)
def test_a_damaged_report_is_named_with_the_cause(damage, words, tmp_path):
    run = jaxlaws("report", "bad.json", cwd=write(tmp_path, {"bad.json": damage(STORED.read_text()).encode()}))
    assert run.returncode == 2
    assert run.stderr.startswith("Error: bad.json cannot be read")
    assert words in run.stderr


@pytest.fixture
def socket_workers(tmp_path):
    """Two other machines, each with a copy of the suite."""
    servers, specs = [], []
    for clone in tmp_path / "one", tmp_path / "two":
        shutil.copytree(ROOT, clone, ignore=shutil.ignore_patterns(".*", "src", "tests"))
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        command = [sys.executable, "-u", "-m", "execnet.script.socketserver", address]
        servers.append(subprocess.Popen(command, cwd=clone, stdout=subprocess.PIPE, text=True))
        assert "Entering Accept loop" in servers[-1].stdout.readline()
        specs.append(f"--tx=socket={address}//chdir={clone}")
    yield specs
    for server in servers:
        server.kill()
        server.communicate()


@pytest.mark.slow
def test_the_report_is_whole_with_remote_workers(socket_workers, tmp_path):
    impl = f"--impl={write(tmp_path, {'wrong.py': WRONG_SUM}) / 'wrong.py'}"
    pytest_run(*SOME, impl, f"--jaxlaws-json={tmp_path}/here.json")
    run = pytest_run(*SOME, impl, f"--jaxlaws-json={tmp_path}/there.json", *socket_workers)
    assert "2 workers" in run.stdout
    there = subjects(tmp_path / "there.json")
    assert there == subjects(tmp_path / "here.json")
    assert {subject["name"]: subject["ok"] for subject in there} == {"polymorphic_sum": False, "test_jax_facts": True}
    assert [result["status"] for result in there[0]["results"]] == ["passed", "passed", "failed", "skipped", "skipped"]


def test_backends_are_set_side_by_side(tmp_path):
    jaxlaws("check", "jax.numpy:sin", "--arg=float32[2]", "--laws=jit,finite", "--json=cpu.json", cwd=tmp_path)
    stored = json.loads((tmp_path / "cpu.json").read_text())
    assert (stored["environment"]["backend"], stored["environment"]["device_kind"]) == ("cpu", "cpu")
    assert [each["law"] for each in stored["subjects"][0]["results"]] == ["jit", "finite"]
    stored["environment"] |= {"backend": "gpu", "device_kind": "Simulated"}
    write(tmp_path, {"gpu.json": json.dumps(stored)})
    assert re.search(r"law +\S+ cpu +\S+ gpu Simulated", jaxlaws("report", "cpu.json", "gpu.json", cwd=tmp_path).stdout)

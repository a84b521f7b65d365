"""What the machine, the suite or jaxlaws does wrong is no student's zero, and does not lose the run."""

import threading
import types

import jax
import psutil
import pytest

import jaxlaws as jl
from jaxlaws._compat import compat
from jaxlaws._errors import summary
from jaxlaws._grading.worker import suite_error_of
from jaxlaws._reports.report import Result, Status
from jaxlaws._workers import processes, supervisor
from jaxlaws._workers.blame import our_error_in, our_error_of
from jaxlaws._workers.jobs import MIB, Finished, Job, Limits, Loading, Planned, RunOptions, Trying
from tests.grading.test_course import IDENTITY, grade, lines_of
from tests.support import FILLED, subjects, write

BUSY = "Unable to initialize backend 'cuda': CUDA_ERROR_DEVICE_UNAVAILABLE: device(s) is/are busy or unavailable"


@pytest.mark.parametrize(
    ("message", "is_ours"),
    [
        (BUSY, True),
        ("Unable to initialize backend 'tpu': ABORTED: The TPU is already in use by process with pid 7", True),
        ("INTERNAL: CUBLAS_STATUS_NOT_INITIALIZED", True),
        ("RESOURCE_EXHAUSTED: Out of memory while trying to allocate 2.50MiB.", True),
        ("RESOURCE_EXHAUSTED: Out of memory while trying to allocate 37.25GiB.", False),
        ("RESOURCE_EXHAUSTED: Out of memory allocating 4000000000000 bytes.", False),
        ("AttributeError: module 'jax' has no attribute 'tree_map'", False),
    ],
)
def test_whose_error(message, is_ours):
    assert bool(our_error_in(f"raised {message}\ninput: 3", 4096 * MIB)) == is_ours


def test_a_platform_that_the_file_chose_is_its_own_affair():
    assert our_error_in("Unable to initialize backend 'tpu'", MIB, chose_platform=True) is None


def test_a_removed_name_is_the_error_of_whoever_asks_for_it(monkeypatch):
    theirs = jl.check(lambda x: jax.numpy.gone(x), FILLED, laws=["runs"], examples=1)
    assert (theirs.ok, our_error_of(theirs, MIB), suite_error_of(theirs)) == (False, None, None)
    suites = jl.check(abs, FILLED, reference=lambda x: jax.numpy.gone(x), laws=["runs", "reference"], examples=1)
    assert "no attribute 'gone'" in suite_error_of(suites)
    monkeypatch.delattr(jax, "default_backend")
    with pytest.raises(AttributeError) as ours:
        compat.accelerator()
    assert "default_backend" in our_error_in(summary(ours.value), MIB)


class Scripted:
    """Stands for a multiprocessing context, its pipe and its worker. Each worker plays the next script."""

    pid = -1

    def __init__(self, *scripts):
        self.scripts = list(scripts)

    def __getattr__(self, name):
        return lambda *args, **kwargs: self

    def __enter__(self):
        return self

    def __exit__(self, *error):
        pass

    def Pipe(self):
        return self, self

    def RawArray(self, *size):
        return types.SimpleNamespace(value=b"")

    def start(self):
        self.exitcode, *self.events = self.scripts.pop(0)

    def poll(self, *seconds):
        if not self.events:
            raise BrokenPipeError(109, "The pipe has been ended")
        return True

    def recv(self):
        return self.events.pop(0)


PASSED = jl.Report("f", "a.py", (Result("runs", Status.PASSED, 1),))
BEGUN = Loading(), Planned({"f": ["runs"]}), Trying("f", "runs")
WHOLE = None, *BEGUN, PASSED, Finished()


def outcome_of(monkeypatch, *scripts):
    monkeypatch.setattr(processes, "family", lambda pid: set())
    runner = supervisor.Supervisor(RunOptions(), Scripted(*scripts), "", threading.Event(), float("inf"))
    ((_, outcome),) = runner.run_all([Job("a.py")], 1)
    return outcome


def test_a_pipe_that_breaks_as_on_windows_is_the_end_of_that_worker(monkeypatch):
    assert "exited early, with status 3" in str(outcome_of(monkeypatch, (3, *BEGUN)).reports["f"])


@pytest.mark.parametrize("lost", [(None, *BEGUN), (1,)], ids=["the pipe alone", "before it loads"])
def test_a_worker_that_is_lost_is_replaced_and_then_given_up(lost, monkeypatch):
    assert outcome_of(monkeypatch, lost, WHOLE).reports == {"f": PASSED}
    outcome = outcome_of(monkeypatch, lost, lost)
    assert ("worker" in outcome.error, outcome.reports, outcome.refused) == (True, {}, None)


def test_a_process_that_cannot_be_looked_at_is_passed_over(monkeypatch):
    def fail(*args, **kwargs):
        raise OSError(22, "Invalid argument")

    own = psutil.Process()
    for name in "environ", "memory_info", "kill":
        monkeypatch.setattr(psutil.Process, name, fail)
    assert (processes.find_strays("run"), processes.memory(own), processes.kill([own])) == (set(), 0, None)
    monkeypatch.setattr(psutil.Process, "children", fail)
    assert processes.family(own.pid) == {own}


def test_any_number_of_hangs_fits_into_the_total():
    left, steps = 540, []
    for _ in range(50):
        steps.append(supervisor.seconds_for_a_step(Limits(), left))
        left -= steps[-1]
    assert (left, steps[0], steps[5] > 30) == (0, 108, True)
    assert supervisor.seconds_for_a_step(Limits(), float("inf")) == Limits.seconds


@pytest.mark.slow
def test_a_busy_device_is_tried_again_and_never_gives_a_zero(tmp_path):
    fails = f"raise RuntimeError({BUSY!r})"
    files = {
        "in/ann/a.py": f"import os\nif not os.path.exists('tried'):\n    os.mkdir('tried')\n    {fails}\nf = abs",
        "in/bo/a.py": f"def f(x):\n    {fails}\n",
    }
    run = grade(write(tmp_path, IDENTITY | files), "in", "--by=folder", "--csv=m.csv", "--json=m.json")
    marks = [(each["score"], each["max_score"], each["f"]) for each in lines_of(tmp_path / "m.csv")]
    assert (run.returncode, marks) == (2, [("10", "10", "10"), ("", "10", "")]), run.stdout + run.stderr
    assert "score" not in subjects(tmp_path / "m.json")[1]
    assert "not graded: the device is busy or absent" in run.stdout
    run = grade(tmp_path, "in/bo", "--gradescope=results.json")
    assert (run.returncode, (tmp_path / "results.json").exists()) == (2, False)

"""The kit beside a by-hand baseline, in one run: `python -m benchmarks [PART...]`."""

import argparse
import contextlib
import itertools
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

import jaxlaws as jl
from benchmarks.workloads import ROOT, functions, write_library, write_samples, write_solutions

CORES = os.cpu_count()
FOUR_DEVICES = {"XLA_FLAGS": "--xla_force_host_platform_device_count=4"}


def measured(*arguments, **variables):
    """Wall seconds, exit status and output, and the peak resident MB of the largest process and of the first."""
    found = {"peak": 0, "parent": 0}
    with tempfile.TemporaryFile("w+") as out:
        started, command = time.perf_counter(), [sys.executable, *map(str, arguments)]
        run = psutil.Popen(command, cwd=ROOT, env=os.environ | variables, stdout=out, stderr=subprocess.DEVNULL)
        while run.poll() is None:
            with contextlib.suppress(psutil.Error):
                sizes = [process.memory_info().rss / 1e6 for process in [run, *run.children(recursive=True)]]
                found.update(peak=max(found["peak"], *sizes), parent=max(found["parent"], sizes[0]))
            with contextlib.suppress(psutil.TimeoutExpired):
                run.wait(0.2)
        out.seek(0)
        return found | {"wall": time.perf_counter() - started, "status": run.returncode, "out": out.read()}


def job(*arguments, **variables):
    found = measured("-m", "benchmarks.jobs", *arguments, **FOUR_DEVICES, **variables)
    if found["status"]:
        sys.exit(f"python -m benchmarks.jobs {' '.join(arguments)} failed")
    return found | json.loads(found["out"])


def side_by_side(work, items):
    with ThreadPoolExecutor(CORES) as pool:
        return list(pool.map(work, items))


def cost(spent):
    in_xla = spent["xla"] / spent["inside"]
    return f"{spent['cpu']:6.1f} s {spent['compiles']:5} compiles {in_xla:4.0%} in XLA {spent['peak']:5.0f} MB"


def check():
    def row(name, ours, theirs):
        print(f"{name:14} kit {cost(ours)} | by hand {cost(theirs)} | ratio {ours['cpu'] / theirs['cpu']:.2f}")

    names = list(functions())
    sides = [side_by_side(lambda name, side=side: job(side, name), names) for side in ("kit", "baseline")]
    for name, *both in zip(names, *sides, strict=True):
        row(name, *both)
    totals = [{key: sum(s[key] for s in side) for key in ("cpu", "compiles", "xla", "inside")} for side in sides]
    row("all", *(total | {"peak": max(s["peak"] for s in side)} for total, side in zip(totals, sides, strict=True)))


def beside_the_median(names):
    usual = statistics.median(each["cpu"] for each in side_by_side(lambda name: job("kit", name), functions()))
    print(f"{'median':15} {usual:6.1f} s")
    for name, spent in zip(names, side_by_side(lambda name: job("costly", name), names), strict=True):
        print(f"{name:15} {cost(spent)} | {spent['cpu'] / usual:.1f} times the median")


def everyday():
    beside_the_median(["mlp", "mlp_in_bfloat16", "training_step", "hundred_leaves", "rotary"])


def costly():
    names = ["loop", "t_logpdf", "grad 512x512", "array_type", "grad 5120x512"]
    is_missing = measured("-c", "from jax.scipy.special import betaincinv")["status"]
    beside_the_median(names if is_missing else [*names, "betaincinv"])


def rescan():
    with tempfile.TemporaryDirectory() as cache:
        command = "-m", "jaxlaws", "scan", "jax.nn", "--only=s*"
        first, second = (measured(*command, XDG_CACHE_HOME=cache)["wall"] for _ in range(2))
    print(f"scan: {first:.0f} s, and again {second:.0f} s | ratio {second / first:.2f}")


def time_each_function(*options, cache):
    """Wall seconds by function, from the line that a scan prints for each. The first includes the scan's start."""
    command = [sys.executable, "-m", "jaxlaws", "scan", "jax", "--jobs=1", *options]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    seconds, before = {}, time.perf_counter()
    with subprocess.Popen(command, env=os.environ | {"XDG_CACHE_HOME": cache}, **pipes) as scan:
        for line in scan.stderr:
            if done := re.fullmatch(r"\[\d+/\d+\] (\S+)\n", line):
                seconds[done[1]], before = time.perf_counter() - before, time.perf_counter()
    return seconds


def catalogue(*options):
    """One share for each core. A share starts by taking all its fingerprints, so its first function is timed again."""

    def time_share(number):
        found = time_each_function(f"--share={number + 1}/{CORES}", *options, cache=cache)
        return found | time_each_function(f"--only=jax.{next(iter(found))}", "--no-cache", cache=cache)

    with tempfile.TemporaryDirectory() as cache:
        seconds = {name: each for share in side_by_side(time_share, range(CORES)) for name, each in share.items()}
    usual = statistics.median(seconds.values())
    print(f"{len(seconds)} functions: {sum(seconds.values()) / CORES / 60:.0f} minutes, median {usual:.1f} s")
    for name in sorted(seconds, key=seconds.get, reverse=True):
        if seconds[name] > 8 * usual:
            print(f"{name:48} {seconds[name]:4.0f} s | {seconds[name] / usual:.0f} times the median")


def samples():
    """A fifth of the samples are distinct."""
    for count in 200, 2000:
        with tempfile.TemporaryDirectory() as folder:
            write_samples(path := Path(folder, "samples.jsonl"), count, distinct=count // 5)
            found = measured("-m", "jaxlaws", "grade", path, "--k=1", "--profile=quick")
        print(
            f"{count} samples: {found['wall'] / count:.3f} s a sample, "
            f"largest worker {found['peak']:.0f} MB, grader {found['parent']:.0f} MB, {found['out'].splitlines()[-1]}"
        )


def graded(count, also=lambda folder: None):
    with tempfile.TemporaryDirectory() as folder:
        write_solutions(Path(folder), count)
        found = measured("-m", "jaxlaws", "grade", folder)
        print(
            f"grade {count}: {found['wall']:.0f} s, {found['wall'] / count:.2f} s a solution, "
            f"largest worker {found['peak']:.0f} MB, grader {found['parent']:.0f} MB, {found['out'].splitlines()[-1]}"
        )
        return found, also(Path(folder))


def grade():
    def by_hand(folder):
        started = time.perf_counter()
        runs = side_by_side(lambda path: measured("-m", "benchmarks.by_hand", path), sorted(folder.iterdir()))
        return time.perf_counter() - started, max(run["peak"] for run in runs)

    ours, (wall, peak) = graded(40, by_hand)
    print(f"by hand: {wall / 40:.2f} s a solution, largest {peak:.0f} MB | ratio {ours['wall'] / wall:.2f}")


def warm():
    """Solutions differ in a comment, so that none is a repeat."""
    right = "import jax.numpy as jnp\n\ndef polymorphic_sum(x):\n    return jnp.sum(x)\n"
    texts = {"right": right, "wrong": right.replace("sum(x)\n", "sum(x[1:])\n")}
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "solution.py")).write_text(right)
        cold = statistics.median(measured("-m", "jaxlaws", "grade", path)["wall"] for _ in range(3))
    times = {name: [] for name in texts}
    with jl.Grader(jobs=1) as grader:
        for number, (name, text) in itertools.product(range(11), texts.items()):
            started = time.perf_counter()
            assert grader.grade(f"{text}# {number}", "polymorphic_sum").ok == (name == "right")
            times[name].append(time.perf_counter() - started)
    right, wrong = (statistics.median(each[1:]) for each in times.values())
    print(f"grade: {cold:.2f} s; warm: right {right:.2f} s, wrong {wrong:.2f} s | ratio {right / cold:.3f}")


def level():
    """The memory of a grader and its workers, over 10,000 solutions. One in twenty is right, which takes longest."""
    with jl.Grader(jobs=1) as grader:
        for number in range(10_001):
            text = f"def polymorphic_sum(x):  # {number}\n    return x.sum() + {number % 20}"
            assert grader.grade(text, "polymorphic_sum").ok == (number % 20 == 0)
            if number % 490 == 0 or number == 10_000:  # a worker is replaced after 500
                family = [psutil.Process(), *psutil.Process().children(recursive=True)]
                print(f"{number} solutions: {sum(each.memory_info().rss for each in family) / 1e6:.0f} MB", flush=True)


def growth():
    """A scan of ten times the functions, and of ten times the recorded calls."""

    def scanned(count, calls):
        with tempfile.TemporaryDirectory() as folder:
            library, script = write_library(Path(folder), count, calls)
            found = measured("-m", "jaxlaws", "scan", library, "--calls-from", script, "--laws=jit,grad", "--no-cache")
        assert found["status"] == 0, found["out"]
        print(f"{count} functions, {calls} calls of each: {found['wall']:.0f} s, largest {found['peak']:.0f} MB")

    for count, calls in (4, 20), (40, 20), (4, 200):
        scanned(count, calls)


def suite():
    run, bare = measured("-m", "pytest", "-n", "auto", "-q"), measured("-c", "import jax")
    print(f"pytest -n auto: {run['wall']:.1f} s ({run['out'].splitlines()[-1]}); import jax: {bare['wall']:.1f} s")
    print(f"jaxlaws --help: {measured('-m', 'jaxlaws', '--help')['wall']:.1f} s")


def shrinking():
    found = job("failing", "")
    print(f"a failing law: {found['inside']:.1f} s, {found['compiles']} compiles")


def scale():
    (small, _), (large, _) = graded(40), graded(400)
    print(f"400 take {large['wall'] / small['wall']:.1f} times as long as 40")


def many():
    found = job("many", "500")
    print(f"500 functions: {found['wall']:.0f} s, {found['compiles']} compiles, peak {found['peak']:.0f} MB")


USUAL = check, everyday, grade, suite
PARTS = {
    part.__name__: part
    for part in (*USUAL, shrinking, costly, growth, rescan, samples, warm, scale, many, catalogue, level)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="scale and many take ten minutes each, and catalogue and level an hour."
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    for name in parser.parse_args().parts or [part.__name__ for part in USUAL]:
        PARTS.get(name, lambda name=name: parser.error(f"there is no part named {name}"))()

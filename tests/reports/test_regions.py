"""The order of findings, and their regions, in each view that is text."""

import re
from dataclasses import replace

import pytest

from jaxlaws._reports.report import LEGEND, findings
from jaxlaws._reports.storage import Stored
from jaxlaws._reports.views import page, terminal
from jaxlaws._reports.views.grid import by_release, by_submission, mistakes
from jaxlaws._scan.reports import changes_since
from jaxlaws._scan.views import print_scan
from tests.specimens.scans import LONG, SCAN, checked, finding

pytestmark = pytest.mark.fast


def test_a_report_leads_with_ordinary_failures():
    report = checked(
        "f",
        finding("runs", "known", "ordinary"),
        finding("reference", "warned", "ordinary"),
        finding("dtype", region="extreme"),
        finding("jit", region="boundary"),
        finding("vmap"),
        finding("grad", region="ordinary"),
    )
    assert re.findall(r"^(.*): got nan", repr(report), re.M) == [
        "vmap failed",
        "grad failed (ordinary)",
        "jit failed (boundary)",
        "dtype failed (extreme)",
        "reference warned (ordinary)",
        "runs known (ordinary)",
    ]
    assert re.search(r"jit +failed +1 compared \(boundary\)\n", repr(report))
    assert "jit failed (boundary)</span>" in page.render("notebook.html", reports=[report], findings=findings)


def test_a_scan_starts_and_ends_with_what_matters(capsys):
    print_scan(SCAN)
    out = capsys.readouterr().out
    assert out.startswith(f"sqrt at lib.py:7 (ordinary)\n  {LONG}: grad failed (ordinary): got nan")
    assert re.findall(r"^(\S+): (?:FAILS|ok)", out, re.M) == [
        LONG,
        *(f"lib.{name}" for name in ("tied", "huge", "norm", "unstable", "fine")),
    ]
    assert f"{LONG}: FAILS grad (ordinary), jit (boundary)\n    recorded from 3 calls\n      self._loc: " in out
    assert (out.count("no call was recorded"), f"{LONG}_29" in out) == (1, True)
    summary = out.partition("Failures, by cause (4)\n")[2].splitlines()
    assert summary[:2] == [
        f"  sqrt at lib.py:7 (ordinary), in {LONG} and 1 more",
        "    grad failed: got nan, expected 1",
    ]
    assert summary[-2:] == [LEGEND, "37 functions: 2 ok, 4 failing (1 on ordinary inputs), 31 not checked"]


def test_the_summary_of_a_scan_fits_on_a_screen(capsys):
    print_scan([checked(f"f{n}", finding("jit", region="extreme")) for n in range(13)])
    assert "  and 3 more above: 3 extreme\n" in capsys.readouterr().out


def test_what_is_new_since_a_baseline_is_ranked(capsys):
    print_scan(SCAN[-3:-1], changes_since([], SCAN[-3:-1][::-1]))
    assert "baseline: lib.tied (grad, boundary), lib.norm (grad, extreme)\n" in capsys.readouterr().out


def test_a_scan_without_regions_names_none(capsys):
    print_scan([checked("f", finding("jit"))])
    out = capsys.readouterr().out
    assert ("ordinary" in out, out.endswith("1 function: 0 ok, 1 failing, 0 not checked\n")) == (False, True)


def test_grids_lead_with_ordinary_failures(capsys):
    files = [replace(report, name="exercise", source=report.name) for report in SCAN[-4:]]
    assert [row.label for row in by_submission(files)[0].rows] == [LONG, "lib.tied", "lib.huge", "lib.norm"]
    assert [(each.law, each.region) for each in mistakes(files)] == [
        ("grad", "ordinary"),
        ("jit", "boundary"),
        ("backend", "extreme"),
    ]
    terminal.print_grids(by_release([("a.json", Stored({}, SCAN[-4:]))]))
    regions = re.findall(r"failed \((\w+)\)", capsys.readouterr().out)
    assert regions == ["ordinary", "boundary", "boundary", "extreme", "extreme"]

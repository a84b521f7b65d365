"""`jaxlaws report`: stored runs side by side, or the shares of a scan as one run."""

from collections.abc import Sequence
from pathlib import Path

from .._errors import UsageError
from .._reports import storage
from .._reports.files import check_writable, write
from .._reports.outputs import Outputs
from .._reports.paths import without_machine_paths
from .._reports.report import breaks
from .._reports.views import page, terminal
from .._reports.views.grid import by_release
from .._scan.reports import is_scan, merge_shares
from .._scan.views import print_scan, render_scan


def run_report(files: Sequence[Path], outputs: Outputs) -> bool:
    """Write and print the runs. True if no law is broken, and each run has a subject that is ok."""
    check_writable([outputs.html, outputs.json], inputs=files)
    runs = merge_shares([(str(file), storage.load(file)) for file in files])
    first = runs[0][1]
    is_one_scan = len(runs) == 1 and is_scan(first.reports)
    if len(runs) == 1:
        outputs.save(first, render_scan if is_one_scan else page.render_reports)
    elif outputs.json:
        raise UsageError("--json takes the shares of one scan, and these reports are of several runs.")
    elif outputs.html:
        portable = [(without_machine_paths(name, Path.cwd()), storage.portable(run, Path.cwd())) for name, run in runs]
        headline = f"{len(runs)} runs, by law and JAX release"
        write(outputs.html, page.render(headline=headline, grids=by_release(portable)))
    if is_one_scan:
        print_scan(first.reports)
    else:
        terminal.print_grids(by_release(runs))
    is_broken = any(breaks(result, each.strict) for _, run in runs for each in run.reports for result in each.results)
    return not is_broken and all(any(run.reports) for _, run in runs)

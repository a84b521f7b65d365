"""`jaxlaws bisect`: the release of a package at which a script begins or ceases to fail."""

from packaging.version import Version

from .._errors import UsageError, attempt
from .._reports.views import terminal
from .._reproducer.bisection.environments import Trial, list_releases
from .._reproducer.bisection.search import Search, Verdict


def run_bisect(trial: Trial, between: tuple[str, str] | None) -> bool:
    """Prints each verdict as it comes, and then the conclusion. Returns whether a change was found."""

    def announce(release: str, verdict: Verdict) -> None:
        terminal.say(f"{trial.package} {release}: {verdict.kind}" + (f" ({verdict.detail})" if verdict.detail else ""))

    trial.list_imports()  # which refuses what is no script
    releases = _choose_releases(trial.package, between)
    search = Search(releases, trial.run, announce)
    old, new = search.find_change(starts_at_the_oldest=between is not None)
    before, after = search.verdicts[old].kind, search.verdicts[new].kind
    if before == after:
        terminal.say(f"\nIt {after} on every release that was tried, from {releases[old]} to {releases[new]}.")
        return False
    what = "that fails" if after == "fails" else "that is mended"
    terminal.say(f"\nThe first release {what} is {trial.package} {releases[new]}. It {before} on {releases[old]}.")
    if unknown := releases[old + 1 : new]:
        terminal.say(f"The change may lie in a release between them that was passed over: {', '.join(unknown)}.")
    return True


def _choose_releases(package: str, between: tuple[str, str] | None) -> list[str]:
    for text in between or ():
        if isinstance(attempt(Version, text), Exception):
            raise UsageError(f"--between: {text!r} is no version, such as 0.4.38.")
    releases = list_releases(package)
    if between:
        old, new = sorted(map(Version, between))
        releases = [each for each in releases if old <= Version(each) <= new]
    if len(releases) < 2:
        where = f" from {between[0]} to {between[1]}" if between else ""
        raise UsageError(f"{package} has fewer than two releases{where}.")
    return releases

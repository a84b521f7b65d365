"""No solution is blamed for what the model solution does too."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

from .._core.contract import Contract
from .._core.example import Example, Reference, RunContext
from .._core.law import Law
from .._core.observation import skipped
from .._reports.report import Status
from .._subjects.subject import BoundSubject
from .trial import Finding, observe

AS_THE_MODEL = skipped("")
_FINDINGS = Status.FAILED, Status.WARNED


@dataclass(frozen=True)
class Model:
    """`beside` is the context of the solution's run. The model is run only where the solution has a finding."""

    contract: Contract
    reference: Reference
    beside: RunContext

    @cached_property
    def _context(self) -> RunContext:
        subject = BoundSubject("the model", "", self.reference.call)
        context = RunContext(subject, self.reference, self.beside.tolerance, self.beside.observe)
        context = replace(context, asked_for=self.beside.asked_for)
        context.pool.extend(Example(context, each.call) for each in self.beside.pool)
        return context

    def excuse(self, law: Law, finding: Finding) -> Finding:
        """A failure is dropped if the model fails on that input too, and a warning if it has a finding on any."""
        if finding.status not in _FINDINGS or not law.is_ours or (finding.status is Status.FAILED and law.answers_for):
            return finding
        own = self._observe(law, Example(self._context, finding.example.call))
        if finding.status is Status.FAILED:
            is_shared = own is Status.FAILED
        else:
            is_shared = own in _FINDINGS or self._context.cache.fetch(
                (Model, law.name), partial(self._has_finding, law)
            )
        return replace(finding, observation=AS_THE_MODEL, seen=(AS_THE_MODEL,)) if is_shared else finding

    def _observe(self, law: Law, example: Example) -> Status:
        return observe(law, self.contract, example, False).status

    def _has_finding(self, law: Law) -> bool:
        return any(self._observe(law, each) in _FINDINGS for each in law.select(self._context.examples))

"""The reports of a made-up scan, whose findings are stored in the order opposite to their rank."""

import jaxlaws as jl
from jaxlaws._laws import FOR_FUNCTIONS
from jaxlaws._scan.reports import unchecked

LONG = "distrax.MultivariateNormalDiagPlusLowRank.sample_and_log_prob"
DOMAIN = "recorded from 3 calls\nself._loc: float32[n]\nseed: key"
MARKUP = "<img src=x>"


def finding(law, status="failed", region=None, location=None, reason="got nan, expected 1"):
    fields = {"reason": reason, "location": location, "cause": "sqrt" if location else "", "region": region}
    return jl.Result(law, jl.Status(status), 1, f"{reason}\ninput: x = float32[] 0", "repeat()", **fields)


def checked(name, *findings, domain=DOMAIN):
    results = {law: jl.Result(law, jl.Status.PASSED, 1) for law in FOR_FUNCTIONS} | {x.law: x for x in findings}
    return jl.Report(name, "lib", tuple(results.values()), domain=domain)


SCAN = (
    *(unchecked(f"{LONG}_{n}", "lib", "no call was recorded") for n in range(30)),
    unchecked("lib.greet", "lib", MARKUP),
    checked("lib.fine"),
    checked("lib.unstable", finding("reference", "warned", "ordinary")),
    checked("lib.huge", finding("backend", region="extreme", reason=MARKUP), domain=f"{MARKUP}\n{MARKUP}"),
    checked("lib.tied", finding("grad", region="boundary")),
    checked("lib.norm", finding("grad", region="extreme", location="lib.py:7")),
    checked(LONG, finding("jit", region="boundary"), finding("grad", region="ordinary", location="lib.py:7")),
)

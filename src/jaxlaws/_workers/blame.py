"""Tells a failure of the machine or of jaxlaws from one of the code under test. Imports no JAX."""

import re

from .._errors import UNSUPPORTED_RELEASE
from .._reports.report import Report

NO_BACKEND = "Unable to initialize backend"
# JAX raises all of these as RuntimeError, so only their words tell them apart.
_NO_DEVICE = re.compile(
    rf"{NO_BACKEND}|No visible \w+ devices|busy or unavailable|TPU is already in use|Device or resource busy.*/dev/"
    r"|CUDA_ERROR_(NO_DEVICE|DEVICES?_UNAVAILABLE|NOT_INITIALIZED|SYSTEM_NOT_READY|ECC_UNCORRECTABLE)"
    r"|CU(BLAS|DNN|SOLVER)_STATUS_(ALLOC_FAILED|NOT_INITIALIZED)|DNN library initialization failed"
    r"|gpusolverDnCreate|[Ff]ailed to (create cublas handle|initialize BLAS)"
)
_NO_MEMORY = re.compile("RESOURCE_EXHAUSTED|CUDA_ERROR_OUT_OF_MEMORY")
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?) ?(?:bytes|B|([KMGTPE])(?:i?B)?)\b")


def our_error_in(message: str, max_memory: int, *, chose_platform: bool = False) -> str | None:
    """The line that shows that the code under test is not at fault.

    It is at fault if it asks for more memory than it may have, or for a platform of its own choice.
    """
    for line in message.splitlines():
        lacks_device = _NO_DEVICE.search(line) and not (chose_platform and NO_BACKEND in line)
        lacks_memory = _NO_MEMORY.search(line) and _bytes_asked(line) <= max_memory
        if lacks_device or lacks_memory:
            return f"the device is busy or absent: {line.strip()}"
        if UNSUPPORTED_RELEASE in line:
            return line.strip()
    return None


def our_error_of(report: Report, max_memory: int, *, chose_platform: bool = False) -> str | None:
    """A law that was skipped for such a cause counts too, since it might have failed."""
    messages = "\n".join(result.message for result in report.results)
    return our_error_in(messages, max_memory, chose_platform=chose_platform)


def _bytes_asked(line: str) -> float:
    amount = _AMOUNT.search(line)
    return float(amount[1]) * 1024 ** " KMGTPE".index(amount[2] or " ") if amount else 0

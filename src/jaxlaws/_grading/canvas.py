"""Reads the names that Canvas gives to the files of an export."""

import itertools
import math
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

_ID = r"[1-9]\d*"
_FROM_THE_ID = re.compile(
    rf"(?:(?:LATE|late)_)?(?P<user>{_ID}|anon_[A-Za-z0-9]{{5}})_"
    rf"(?:(?P<attachment>{_ID})_(?P<file>.+)|(?P<page>(?:link|text)\.html))",
    re.DOTALL,
)
LARGEST_GROUP_NUMBER = 99


@dataclass(frozen=True)
class Upload:
    """`student` is empty under anonymous grading. A link or typed text has no `attachment` ID."""

    student: str
    user: str
    attachment: int | None
    file: str


def parse_export(names: Iterable[str]) -> dict[str, Upload]:
    """By name, for those that Canvas could have made.

    Numbers beside the two IDs make a name ambiguous: team_1_40_900_a.py is a.py of team_1, but
    lee_40_900_1_a.py is 1_a.py of lee. The rest of the export decides.
    """
    candidates = {name: found for name in names if (found := parse_name(name))}
    certain = [found[0] for found in candidates.values() if len(found) == 1]
    uses = Counter(_attachment_of(each) for found in candidates.values() for each in found)
    students = {(each.student, each.user) for each in certain}

    def choose(found: list[Upload]) -> Upload:
        found = [each for each in found if (each.student, each.user) in students] or found
        found = [each for each in found if each.attachment is None or uses[_attachment_of(each)] == 1] or found
        if len(found) > 1 and any(each.user.isdecimal() for each in certain):
            return min(found, key=lambda each: _distance(each, certain))
        return _first_after_a_group_number(found)

    return {name: choose(found) for name, found in candidates.items()}


def parse_name(name: str) -> list[Upload]:
    """Every way to read it, the shortest student's name first. The IDs lie in its first run of numbers."""
    found: list[Upload] = []
    for start in [0, *(underscore.end() for underscore in re.finditer("_", name))]:
        student = name[:start].removesuffix("_")
        if match := _FROM_THE_ID.fullmatch(name, start):
            attachment = int(match["attachment"]) if match["attachment"] else None
            found.append(Upload(student, match["user"], attachment, match["file"] or match["page"]))
            if not name[start].isdecimal():  # LATE or anon marks where the IDs begin
                return found[-1:]
        elif found:
            break
    return found


def _attachment_of(upload: Upload) -> tuple[str, int | None]:
    """No two files of an export have the same. Names that repeat one have been split in the wrong place."""
    return re.sub(r"[_\d]+$", "", upload.student), upload.attachment


def _distance(upload: Upload, others: Sequence[Upload]) -> float:
    """In orders of magnitude. The IDs of one class are of a size, and so are those of one assignment's files."""
    users = [int(each.user) for each in others if each.user.isdecimal()]
    attachments = [each.attachment for each in others if each.attachment]
    gaps = [math.log10(int(upload.user) / statistics.median(users))]
    if upload.attachment and attachments:
        gaps.append(math.log10(upload.attachment / statistics.median(attachments)))
    return statistics.fmean(map(abs, gaps))


def _first_after_a_group_number(found: Sequence[Upload]) -> Upload:
    """A small number before two larger ones belongs to the name."""
    for upload, following in itertools.pairwise(found):
        number = int(upload.user)
        if number > LARGEST_GROUP_NUMBER or number >= min(int(following.user), following.attachment or math.inf):
            return upload
    return found[-1]

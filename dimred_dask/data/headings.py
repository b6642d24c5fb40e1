"""What a column's heading says of it: that it names subjects, or how samples were processed."""

import re

from dimred_dask.data.names import letters

_ID = r"(id|ids|no|nr|num|number|name|code|barcode|uuid|submitterid|identifier)"
_SUBJECT = r"(patient|donor|subject|participant|individual|volunteer|animal|mouse)"
# These are other things too, such as genes and outcomes, unless they are called ids.
_SHORT_SUBJECT = r"(case|person|pat|pt|subj|ind|indiv|rat|pig|dog|cow|monkey|fish|host)"
_PREFIX = r"(bcr|submitted|unique|study|host|characteristics\[?)?"
# In the syntax that both Python and Arrow read, for a heading as `letters` gives it.
SUBJECT_FEATURE = f"{_PREFIX}({_SUBJECT}{_ID}?|{_SHORT_SUBJECT}{_ID}|usubjid)\\]?"
_SUBJECT_COLUMN = re.compile(f"{SUBJECT_FEATURE}|person|pt|subj|ind|indiv|rat|pid")
_SPECIMEN_COLUMN = re.compile(f"(bio)?(sample|specimen){_ID}?|origident")

_PROCESSING = re.compile(
    r"batch|process|scan|sequencer|instrument|platform|flow ?cell|operator|technician|hybridi"
    r"|sentrix|\b(plate|run|lane|chip|array|slide|pool|lot|kit|cage|plex|injection order)s?\b"
)
_PLACE_OR_TIME = re.compile(
    r"hospital|cohort|\b(site|cent(er|re)|lab|study|dataset|date|order)s?\b"
)
_CLINICAL = re.compile(
    r"birth|\bdob\b|death|diagnos|surg|follow|relaps|recur|progress|onset|treat|therap|discharg"
    r"|tumou?r|primary|metasta|anatom|biops|body|lesion|resect|disease|infect|cancer|hospitali"
    r"|stay|contact|result|score|status|group|arm\b|\b(ct|pet|bone|mri)\b"
)
# KIT is a gene, so among the features only the plainest words count.
TECHNICAL_FEATURE = (
    f"((seq|sequencing|scan|run|injection)?(batch|date|order)|plate|lane|site){_ID}?"
)
_DATE = re.compile(r"\d{1,4}[-/.](\d{1,2}|[A-Za-z]{3})[-/.]\d{1,4}([ T].*)?|\d{4}-\d\d")


def names_subjects(heading: str) -> bool:
    """Whether it announces patients, donors or animals, as `Donor ID` does."""
    return _SUBJECT_COLUMN.fullmatch(letters(heading)) is not None


def names_specimens(heading: str) -> bool:
    """Whether it announces specimens, each of which may have given many cells or spots."""
    return _SPECIMEN_COLUMN.fullmatch(letters(heading)) is not None


def is_technical(heading: str, *, holds_dates: bool) -> bool:
    """Whether the column tells where, when or how samples were measured, and not of the patient."""
    words = words_of(heading)
    if "batch" in words:
        return True
    if _CLINICAL.search(words):
        return False
    return holds_dates or bool(_PROCESSING.search(words) or _PLACE_OR_TIME.search(words))


def are_dates(values: list[str]) -> bool:
    return bool(values) and all(_DATE.fullmatch(value) for value in values)


def words_of(heading: str) -> str:
    """In lower case with spaces between them, from `scanDate` and `scan_date` alike."""
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", heading)
    return " ".join(re.findall(r"[^\W\d_]+", spaced.lower()))

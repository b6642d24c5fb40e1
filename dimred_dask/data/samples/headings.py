"""What a column's heading says of it: that it names subjects, or how samples were processed."""

import re
from collections.abc import Iterable

from dimred_dask.data.names import letters

_ID = r"(id|ids|no|nr|num|number|name|code|barcode|uuid|submitterid|identifier)"
_SUBJECT = r"(patient|donor|subject|participant|individual|volunteer|animal|mouse)"
# These are other things too, such as genes and outcomes, unless they are called ids.
_SHORT_SUBJECT = r"(case|person|pat|pt|subj|ind|indiv|rat|pig|dog|cow|monkey|fish|host)"
_PREFIX = r"(bcr|submitted|unique|study|host|characteristics\[?)?"
# In the syntax that both Python and Arrow read, for a heading as `letters` gives it.
SUBJECT_FEATURE = f"{_PREFIX}({_SUBJECT}{_ID}?|{_SHORT_SUBJECT}{_ID}|usubjid|mrn)\\]?"
_SUBJECT_COLUMN = re.compile(f"{SUBJECT_FEATURE}|person|pt|subj|ind|indiv|rat|pid")
# Archives and forms wrap such a noun in words that add nothing, as in `patient id:ch1`.
_WRAPPING = re.compile(
    r"\b(ids?|label|name|code|no|number|submitter|ch|characteristics?|factor|value|comment|sample)\b"
)
_WRAPPED_SUBJECT = re.compile(f"{_SUBJECT}s?")
_OTHER_SUBJECT_IDS = re.compile(r"eid|recordid|eartag|familyid|cases(submitter|case)id")
_SPECIMEN_COLUMN = re.compile(f"(bio)?(sample|specimen){_ID}?|origident")

_PROCESSING = re.compile(
    r"batch|process|scan|sequencer|instrument|platform|flow ?cell|operator|technician|hybridi"
    r"|sentrix|chemistry|machine|library prep|\btmt\b|\b(x|kit|software) version"
    r"|\b(plate|run|lane|chip|array|slide|pool|lot|kit|cage|plex|injection order)s?\b"
)
_PLACE_OR_TIME = re.compile(
    r"hospital|institut|cohort|^year$|\b(site|cent(er|re)|lab|study|series|experiment|dataset|date)s?\b"
    r"|\w order\b"
)
_CLINICAL = re.compile(
    r"birth|\bdob\b|death|diagnos|surg|follow|relaps|recur|progress|onset|treat|therap|discharg"
    r"|tumou?r|primary|metasta|anatom|biops|body|lesion|resect|disease|infect|cancer|hospitali"
    r"|stay|admi[st]|contact|result|score|status|arm\b|\b(ct|pet|bone|mri)\b"
)
# KIT is a gene, so among the features only the plainest words count.
TECHNICAL_FEATURE = (
    f"((seq|sequencing|scan|run|injection)?(batch|date|order)|plate|lane|site){_ID}?"
)
# Measurements of the patient or the specimen, which a table of counts may carry along.
CLINICAL_FEATURE = (
    "age(at.*|years?)?|sex|gender|bmi|weight|height|stage|grade|rin|pmi"
    "|lib(rary)?size|(total|n)(counts?|reads)(rna)?"
)
_DESCRIPTION = re.compile(
    r"y|n|yes|no|true|false|(patient|control|case)s?|healthy|normal|tumou?r|cancer|diseased?"
    r"|wt|ko|wild[ _-]?type|mutant|(un)?treated|(in|out)patient|living|deceased"
    r"|blood|brain|breast|colon|heart|kidney|liver|lung|muscle|ovary|pancreas|prostate|skin|stomach"
)
_DATE = re.compile(r"\d{1,4}[-/.](\d{1,2}|[A-Za-z]{3})[-/.]\d{1,4}([ T].*)?|\d{4}-\d\d")


def names_subjects(heading: str) -> bool:
    """Whether it announces patients, donors or animals, as `Donor ID` does."""
    plain = letters(heading)
    if _SUBJECT_COLUMN.fullmatch(plain) or _OTHER_SUBJECT_IDS.fullmatch(plain):
        return True
    return _WRAPPED_SUBJECT.fullmatch(_WRAPPING.sub("", words_of(heading)).strip()) is not None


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
    if _PROCESSING.search(words):
        return True
    return "group" not in words and (holds_dates or bool(_PLACE_OR_TIME.search(words)))


def describe_the_samples(values: Iterable[str]) -> bool:
    """Whether these are words such as case, tumour or lung, which name no subject and no batch."""
    return all(_DESCRIPTION.fullmatch(value.strip().lower()) for value in values)


def are_dates(values: list[str]) -> bool:
    return bool(values) and all(_DATE.fullmatch(value) for value in values)


def words_of(heading: str) -> str:
    """In lower case with spaces between them, from `scanDate` and `scan_date` alike."""
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", heading)
    return " ".join(re.findall(r"[^\W\d_]+", spaced.lower()))

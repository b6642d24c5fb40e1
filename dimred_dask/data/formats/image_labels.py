"""What the paths of images say of them: the class, and any split into training and test."""

import re
from collections import Counter

from dimred_dask.errors import listing

_SPLITS = re.compile(
    r"(?i)(train(ing)?|test(ing)?|val(id(ation)?)?|gallery|probes?)([ _-]?(set|data))?"
)
_NUMBERED = re.compile(r"(?P<stem>.+?)[._ -]+\(?(?P<number>\d+)\)?\.\w+")
_POSE = re.compile(
    r"smil(e|ing)|happy|sad|angry|neutral|normal|surprised?|fear|disgust|sleepy|wink|(no|sun)?glasses"
    r"|left|right|up|down|front(al)?|side|profile|light|dark|mask|train|test|val|gallery|probe"
    r"|img|image|photo|pic|face|frame"
)


def path_columns(names: list[str]) -> tuple[dict[str, list[str]], list[str]]:
    """Columns of text, of which any called `folder` or `name` is the class; and notes."""
    paths = [name.split("/")[:-1] for name in names]
    splits = [next(filter(_SPLITS.fullmatch, path), "") for path in paths]
    columns = {}
    notes = []
    if len(set(splits) - {""}) > 1:
        paths = [[part for part in path if not _SPLITS.fullmatch(part)] for path in paths]
        columns["split"] = splits
        notes.append(
            f"The folders {listing(sorted(set(splits) - {''}))} are no classes, but the column "
            f"'split'. To keep it, pass --test-where split={max(set(splits), key=_training_first)}."
        )
    # A folder that holds all the others only wraps them.
    while len({tuple(path[:1]) for path in paths}) == 1 and all(len(path) > 1 for path in paths):
        notes.append(f"All images are inside {paths[0][0]!r}, so its subfolders are the classes.")
        paths = [path[1:] for path in paths]
    folders = [path[0] if path else "" for path in paths]
    people = _from_file_names(names) if len(set(folders)) == 1 else []
    if people and (doubt := _parted_further(names, people)):
        notes.append(
            f"No classes were taken from the files' names: {listing(doubt)} may be one class or "
            "two. Put each class in a folder, or give a sheet with --labels."
        )
    elif people:
        notes.append(f"The classes are from the files' names: {listing(dict.fromkeys(people), 4)}.")
        return columns | {"name": people}, notes
    if any(len(path) > 1 for path in paths):
        columns["subfolder"] = [path[-1] if len(path) > 1 else "" for path in paths]
    return columns | ({"folder": folders} if any(folders) else {}), notes


def _training_first(split: str) -> tuple[bool, bool, str]:
    return split.lower().startswith("test"), split.lower().startswith(("val", "probe")), split


def _from_file_names(names: list[str]) -> list[str]:
    """Such as subject01 of subject01.happy, if that makes several classes of several images."""
    files = [name.rpartition("/")[2] for name in names]
    if people := _whole_names(files):
        return people if 1 < len(set(people)) < len(people) else []
    words = [re.split(r"[._ -]", file)[0] for file in files]
    counts = Counter(words)
    return words if len(counts) > 1 and min(counts.values()) > 1 else []


def _parted_further(names: list[str], classes: list[str]) -> list[str]:
    """Two names of one class: ann_lee and ann_park, or as well cat_tabby and cat_manx."""
    stem_of: dict[str, str] = {}
    for name, kind in zip(names, classes, strict=True):
        found = _NUMBERED.fullmatch(name.rpartition("/")[2])
        if found is None or re.search(r"\d", found["stem"]):
            return []
        if _POSE.fullmatch(re.split(r"[._ -]", found["stem"])[-1].lower()):
            continue
        if stem_of.setdefault(kind, found["stem"]) != found["stem"]:
            return [stem_of[kind], found["stem"]]
    return []


def _whole_names(files: list[str]) -> list[str]:
    """Ann_Lee of Ann_Lee_0001.jpg, and M-001 of M-001-07.bmp; but not Ann_Smile of Ann_Smile_1."""
    numbered = [_NUMBERED.fullmatch(file) for file in files]
    if not all(numbered):
        return []
    stems = [found["stem"] for found in numbered if found]
    if all(re.fullmatch(r"[A-Za-z][_ -]\d+", stem) for stem in stems):
        return stems
    last_words = {re.split(r"[._ -]", stem)[-1].lower() for stem in stems}
    is_capitalised = all(stem[0].isupper() for stem in stems)
    has_four_digits = all(len(found["number"]) == 4 for found in numbered if found)
    are_words = not any(re.search(r"\d", stem) for stem in stems)
    are_poses = 2 * sum(bool(_POSE.fullmatch(word)) for word in last_words) > len(last_words)
    return stems if are_words and not are_poses and (is_capitalised or has_four_digits) else []

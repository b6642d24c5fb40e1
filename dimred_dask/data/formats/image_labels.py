"""What the paths of images say of them: the class, and any split into training and test."""

import re
from collections import Counter

from dimred_dask.errors import listing

_SPLITS = re.compile(
    r"(?i)(train(ing)?|test(ing)?|val(id(ation)?)?|gallery|probes?)([ _-]?(set|data))?"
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
    if len(set(folders)) == 1 and (people := _from_file_names(names)):
        notes.append(
            f"The classes are the files' first words: {listing(dict.fromkeys(people), 4)}."
        )
        return columns | {"name": people}, notes
    if any(len(path) > 1 for path in paths):
        columns["subfolder"] = [path[-1] if len(path) > 1 else "" for path in paths]
    return columns | ({"folder": folders} if any(folders) else {}), notes


def _training_first(split: str) -> tuple[bool, bool, str]:
    return split.lower().startswith("test"), split.lower().startswith(("val", "probe")), split


def _from_file_names(names: list[str]) -> list[str]:
    """Such as subject01 of subject01.happy, if that makes several classes of several images."""
    words = [re.split(r"[._ -]", name.rpartition("/")[2])[0] for name in names]
    counts = Counter(words)
    return words if len(counts) > 1 and min(counts.values()) > 1 else []

"""For pictures, `auto` has the inner folds choose whether to augment, and to even the lighting."""

from collections.abc import Callable

from dimred_dask.methods.core.sizes import Size
from dimred_dask.report.wording import in_a_list
from dimred_dask.settings.fields import ParameterTable
from dimred_dask.settings.study import Study
from dimred_dask.steps.method_tables import table_list
from dimred_dask.steps.preprocessing.automatic import AUTO, with_picture_steps
from dimred_dask.steps.preprocessing.pictures import AUGMENT, ILLUMINATION

Tables = dict[str, list[ParameterTable]]

_ALL_VARIANTS = [[AUGMENT], [ILLUMINATION], [ILLUMINATION, AUGMENT]]
_MOST_COPIED_ROWS = 2000
# Variants may add the longer of these:
_SPARE_SECONDS = 60
_SPARE_TIMES = 2


def with_picture_variants(
    tables: Tables,
    asked: Study,
    study: Study,
    size: Size,
    seconds_of: Callable[[str, list[ParameterTable]], float],
) -> tuple[Tables, list[str]]:
    """The tables with as many variants as there is time for, and a note of that."""
    names = _varied_methods(asked, study)
    if not names:
        return tables, []
    plain = {name: seconds_of(name, tables[name]) for name in tables}
    spare = max(_SPARE_SECONDS, _SPARE_TIMES * sum(plain.values()))
    offers = [_ALL_VARIANTS] if size.n_samples <= _MOST_COPIED_ROWS else []
    for variants in [*offers, [[ILLUMINATION]]]:
        varied = {name: _varied(tables[name], variants, study) for name in names}
        if sum(seconds_of(name, varied[name]) - plain[name] for name in names) <= spare:
            return tables | varied, [_note(names, variants)]
    return tables, []


def _varied_methods(asked: Study, study: Study) -> list[str]:
    """Named methods all get the variants, so that they compare fairly."""
    is_open = asked.preprocess in (None, [AUTO]) and asked.grid == "quick"
    if not is_open or asked.panel_size or study._metric.clusters:
        return []
    if not asked.methods:
        return ["lda"]
    return [
        name
        for name, given in asked.methods.items()
        if all("preprocess" not in table for table in table_list(given))
    ]


def _varied(
    tables: list[ParameterTable], variants: list[list[str]], study: Study
) -> list[ParameterTable]:
    usual = study.preprocess or []
    return tables + [
        table | {"preprocess": with_picture_steps(table.get("preprocess", usual), steps)}
        for steps in variants
        for table in tables
    ]


def _note(names: list[str], variants: list[list[str]]) -> str:
    start = f"For {in_a_list(names)}, the inner folds choose whether to"
    if variants == _ALL_VARIANTS:
        return (
            f"{start} add shifted and mirrored copies ({AUGMENT}), and to even out the lighting "
            f"({ILLUMINATION}). --preprocess unit_rows does neither."
        )
    return (
        f"{start} even out the lighting ({ILLUMINATION}). Copies would take long; --preprocess "
        f"auto,{AUGMENT} adds them."
    )

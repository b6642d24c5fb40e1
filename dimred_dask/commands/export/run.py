"""Write a model's formula to a file."""

from dimred_dask.commands.base import Printout, StepRunner, directly
from dimred_dask.commands.export.scripts import write_python, write_r
from dimred_dask.commands.export.workbook import write_workbook
from dimred_dask.errors import InputError
from dimred_dask.model.files import load_model
from dimred_dask.model.formula import formula_of
from dimred_dask.report.digest import Link, Note, Paragraph
from dimred_dask.report.wording import counted
from dimred_dask.settings.model_use import Export
from dimred_dask.storage.claims import require_no_part
from dimred_dask.storage.paths import locate
from dimred_dask.storage.publishing import published_file

_WRITERS = {".xlsx": write_workbook, ".r": write_r, ".py": write_python}


def run(settings: Export, step: StepRunner = directly) -> Printout:
    out = locate(settings.out)
    write = _WRITERS.get(out.suffix.lower())
    if write is None:
        raise InputError(f"Cannot write {out}. End --out in .xlsx, .R or .py.")
    if out.is_dir() or (out.exists() and not settings.overwrite):
        raise InputError(
            f"{out} exists. Pass --overwrite to replace a file, or choose another --out."
        )
    require_no_part(out)
    formula = formula_of(load_model(settings.model))
    with published_file(out) as draft:
        write(formula, draft)
    count = sum(len(block.inputs) for block in formula.blocks)
    return Printout(
        [
            Paragraph(f"The formula takes {counted(count, 'value')} of each sample."),
            Note("Unlike `dimred apply`, it does not check that new values are like training's."),
            Link("Formula", out),
        ]
    )

"""List the methods and the classifiers."""

from dimred_dask.commands.base import Printout, StepRunner, directly
from dimred_dask.commands.search.grids import default_grid
from dimred_dask.methods.catalogue import METHODS
from dimred_dask.methods.core.base import Selector, defaults
from dimred_dask.methods.core.sizes import Size
from dimred_dask.report.digest import Digest, Paragraph, ResultTable
from dimred_dask.report.wording import settings_text
from dimred_dask.settings.lookups import MethodNames
from dimred_dask.steps.predictors import classifiers
from dimred_dask.steps.predictors.classifier import ClassifierOptions
from dimred_dask.steps.registry import Registry

_EXAMPLE = Size(n_samples=100, n_features=5000, n_classes=2)


def run(settings: MethodNames, step: StepRunner = directly) -> Printout:
    names = [part for given in settings.names for part in Registry().chain(given.lower())]
    blocks = [block for name in names or METHODS for block in _described(name)]
    blocks.append(Paragraph("classifiers", is_heading=True))
    for name, classifier in classifiers().items():
        blocks.append(Paragraph(f"  {name}: {classifier(ClassifierOptions()).described()}"))
    closing = (
        "\nnone means no reduction, and + chains methods, as in fisher+lda. Grids are sized to the "
        f"data: these are for {_EXAMPLE.n_samples} samples, {_EXAMPLE.n_features:,} features and "
        f"{_EXAMPLE.n_classes} classes."
    )
    return Printout([*blocks, Paragraph(closing)])


def _described(name: str) -> Digest:
    method = METHODS[name]
    kind = "selector" if issubclass(method, Selector) else "projection"
    labels = "supervised" if method._supervised else "unsupervised"
    facts = {
        "": (method.__doc__ or "").splitlines()[0],
        "defaults": settings_text(defaults(method)),
    }
    for grid in ("quick", "paper"):
        facts[f"{grid} grid"] = "; ".join(map(settings_text, default_grid([name], grid, _EXAMPLE)))
    rows = [{"key": f"  {key}", "value": text} for key, text in facts.items()]
    heading = Paragraph(f"{name} ({method.__name__}): {labels} {kind}", is_heading=True)
    return [heading, ResultTable(name, rows, has_header=False)]

"""Methods and their settings in plain words."""

from typing import Any

from dimred_dask.methods.controls import CONTROL, is_control
from dimred_dask.report.wording import counted

# Any other of our methods is known by its initials.
_TITLES = {
    "none": "no reduction",
    "covariates": "the covariates alone",
    "ridge": "weighted ridge regression",
    "l1lda": "L1-LDA",
    "dagda": "DAG-DA",
    "dagdne": "DAG-DNE",
    "sflfda": "SFL-FDA",
    "lowrank": "the low-rank score",
    "laplacian": "the Laplacian score",
    "sparse": "the sparse score",
    "variance": "variance",
    "fisher": "Fisher's score",
    "correlation": "Pearson's correlation",
    "elasticnet": "the elastic net",
}
_INITIALS = (
    "rssdaie rslda ssda sda slda dne lpp npe udp lfda lda pca ispca cspca spca udfs mcfs srcfs pls"
)
_PARAMETERS = {"n_features_to_select": "features", "n_components": "dimensions"}


def recipe(method: str, params: dict[str, Any], noun: str = "features") -> str:
    """Such as "the 50 best features by Fisher's score, then LDA"."""
    parts = method.split("+")
    prefixes = [f"{part}__" for part in parts] if len(parts) > 1 else [""]
    steps = []
    for part, prefix in zip(parts, prefixes, strict=True):
        title = _TITLES.get(part, part.upper() if part in _INITIALS.split() else part)
        count, width = (params.get(f"{prefix}{key}") for key in _PARAMETERS)
        amount = f"{count:.0%} of" if isinstance(count, float) else f"{count or 0:,}"
        if part == CONTROL:
            steps.append(f"{amount if count else 'some'} {noun} drawn at random")
        elif count:
            steps.append(f"the best {amount} {noun} by {title}")
        else:
            steps.append(f"{title} to {counted(width, 'dimension')}" if width else title)
    return ", then ".join(steps)


def parameter_title(key: str) -> str:
    """A parameter's name; with its method's, if it is one of a chain and has no plain name."""
    return _PARAMETERS.get(key.rpartition("__")[2], key.replace("__", " "))


def marked(method: str) -> str:
    return f"{method} (control)" if is_control(method) else method

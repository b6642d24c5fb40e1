"""Refuse work for which there is not the memory."""

from dimred_dask.blocks.cluster import machine_memory
from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.memory import classifier_bytes, largest_solve
from dimred_dask.errors import InputError
from dimred_dask.methods.core.sizes import lack_of_room
from dimred_dask.steps.samples import Samples

AFFORDABLE_BYTES = 4 * 2**30


def check_room(candidates: list[Candidate], samples: Samples) -> None:
    """Refuse, before any work, candidates that are too big in both directions."""
    size = largest_solve(candidates, samples.size)
    if refusal := lack_of_room(size, streamed=not samples.matrix.in_memory):
        raise InputError(refusal)
    need = classifier_bytes(candidates, samples.size)
    if need > AFFORDABLE_BYTES and need > machine_memory():
        raise InputError(
            f"A classifier would hold about {need / 2**30:,.1f} GiB of dense training rows, which "
            "is more memory than there is. Reduce the features first, or lower --max-gallery."
        )

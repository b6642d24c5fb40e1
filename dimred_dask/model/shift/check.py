"""What a model keeps of its training data, to notice other data."""

from dataclasses import dataclass

from dimred_dask.model.shift.class_mix import ClassMix
from dimred_dask.model.shift.overlap import Seen
from dimred_dask.model.shift.profile import FeatureRanges, Profile, Usual


@dataclass(frozen=True, eq=False)
class ShiftCheck:
    """A part is None where the data, or the release that saved the model, could not give it."""

    profile: Profile | None = None
    used_ranges: FeatureRanges | None = None  # of the features in use, if those are not all
    all_ranges: FeatureRanges | None = None
    usual: Usual | None = None
    class_mix: ClassMix | None = None
    seen: Seen | None = None

"""The contract that both forests keep."""

from typing import Protocol

from casewatch.arrays import Floats, Singles


class Detector(Protocol):
    name: str

    def score(self, vectors: Singles) -> Floats:
        """A number in [0, 1] for each point of the unit cube, larger where cases are rare.

        Scoring teaches the detector nothing, and no score depends on the other rows. Scales differ between
        detectors and between data sets, so a score means something only beside those of the model's sample.
        """

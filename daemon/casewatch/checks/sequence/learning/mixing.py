"""Fits the weights of one variable's context models to held-out cases, and drops those of no use."""

import numpy as np

from casewatch.arrays import Bools, Floats, Ints, Records, Singles
from casewatch.events.hashing import mixed
from casewatch.samples import examples_of

START = np.array([0.0, 1.0, -0.5, -1.0])  # bias and slopes: trust large counts with few and no rare symbols
_PULL = np.array([0.05, 15.0, 15.0, 15.0])  # towards START, which decides where cases are few
_CELLS = 2_500  # easy cells are sampled down to about this many
_UNKNOWN_PAST = 0.02
_LN2 = np.float32(np.log(2))

Mix = tuple[Singles, Singles, Singles]  # the trust in each context model, and the two halves of each cell's probability


def _sample(weights: Floats, rate: Floats) -> tuple[Ints, Floats]:
    """Evenly spaced cells, each with its probability `rate`, and weights by which they stand for all."""
    rate = np.minimum(rate, 1)
    kept = np.flatnonzero(np.diff(np.ceil(np.cumsum(rate) - 1e-6), prepend=0))
    return kept, weights[kept] / rate[kept]


def _alike(rows: Singles) -> tuple[Ints, Ints]:
    """One of each distinct row, and which of those each row is."""
    return examples_of(rows.view(np.int32) @ mixed(np.arange(1, rows.shape[1] + 1)))


class Panel:
    """The predictions of several context models on many cells."""

    def __init__(self, predictions: Singles, cells: Records, uniform: float, fragile: Bools) -> None:
        """`fragile` context models are silent where the past is unknown, so some cells are also fitted without them."""
        # Cells that some confident context model got wrong decide the fit, so they are sampled last.
        doubt, copies = cells["doubt"] + 0.3, cells["copies"].astype(np.float64)
        rate = copies * np.minimum(doubt * (_CELLS / (doubt @ copies)), 1) if copies.sum() > _CELLS else copies
        weights = copies * cells["weight"]
        (whole, of_whole), (blind, of_blind) = _sample(weights, rate), _sample(weights * _UNKNOWN_PAST, rate / 4)
        predictions = predictions[np.concatenate((whole, blind))]
        predictions[len(whole) :, fragile, 1] = 0
        examples, kinds = _alike(predictions.reshape(len(predictions), -1))
        predictions = np.ascontiguousarray(predictions[examples].transpose(1, 2, 0))
        self.weights = np.bincount(kinds, np.concatenate((of_whole, of_blind))).astype(np.float32)
        self.uniform = np.float32(uniform)
        self.shares, self.presence = predictions[:, 0].copy(), predictions[:, 1].copy()
        self.inputs = predictions[:, 1:]
        self.inputs[:, 0] = 1

    def keep(self, models: Bools) -> None:
        self.shares, self.presence, self.inputs = self.shares[models], self.presence[models], self.inputs[models]

    def _mix(self, slopes: Floats) -> Mix:
        powers = (slopes.astype(np.float32)[:, None, :] @ self.inputs)[:, 0]
        trust = np.exp2(np.maximum(np.minimum(powers, 40), -40)) * self.presence
        return trust, (trust * self.shares).sum(axis=0) + self.uniform, trust.sum(axis=0) + 1

    def likelihood(self, slopes: Floats) -> float:
        return self._likelihood(self._mix(slopes))

    def _likelihood(self, mix: Mix) -> float:
        return float(np.log(mix[1] / mix[2]).astype(np.float64) @ self.weights)

    def _objective(self, slopes: Floats) -> tuple[float, Mix]:
        mix = self._mix(slopes)
        return self._likelihood(mix) - float((_PULL * (slopes - START) ** 2).sum()) / 2, mix

    def fit(self, slopes: Floats, steps: int) -> Floats:
        """Newton's method, with the outer product of the gradients for the curvature."""
        pull, (reached, mix) = np.tile(_PULL, len(slopes)), self._objective(slopes)
        for _ in range(steps):
            trust, weighted, total = mix
            by_power = _LN2 * trust * (self.shares / weighted - 1 / total)
            gradients = (by_power[:, None, :] * self.inputs).reshape(len(pull), -1)
            curvature = ((gradients * self.weights) @ gradients.T).astype(np.float64)
            curvature += np.diag(pull + 1e-4 * curvature.diagonal())
            step = np.linalg.solve(curvature, gradients @ self.weights - pull * (slopes - START).ravel())
            for length in (1.0, 0.3, 0.1, 0.02):
                value, mix = self._objective(tried := slopes + length * step.reshape(slopes.shape))
                if (gain := value - reached) > 0:
                    slopes, reached = tried, value
                    break
            if not gain >= 0.5:
                break
        return slopes

    def losses(self, slopes: Floats) -> Floats:
        """The likelihood that would go with each context model, if the others' weights stayed."""
        trust, weighted, total = self._mix(slopes)
        others = (1 - np.eye(len(trust))).astype(np.float32)
        without = (others @ (trust * self.shares) + self.uniform) / (others @ trust + 1)
        return np.log(weighted / total / without).astype(np.float64) @ self.weights

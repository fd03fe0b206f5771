"""New survival data from a fit, with Davison and Hinkley's (1997, 3.5.2) conditional censoring."""

from dataclasses import dataclass

import numpy as np

from simstudy.core.arrays import Bools, Floats
from simstudy.core.batch import Batch, Kind
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.jit.driver import over_rows
from simstudy.jit.kernel import kernel
from simstudy.library.distributions.functions import draw
from simstudy.library.distributions.positive import Exponential
from simstudy.library.models.estimates import Estimates
from simstudy.library.models.fit import Model
from simstudy.library.models.predictive import Points
from simstudy.library.models.survival.lifetimes import parametric_hazards
from simstudy.primitives.sorting import padded
from simstudy.streams.address import Streams


def new_times(
    model: Model, points: Points, own_data: bool, streams: Streams, context: Context
) -> dict[str, Batch]:
    """Each point's `lifetime`, and the `time` and `event` that censoring leaves of it."""
    if unknown := {"strata", "entry", "weights"} & {*model.vectors(), *points.extras}:
        raise InputError(f"survival times cannot be simulated with {min(unknown)}=")
    predictor, vectors = points.predictor(model.estimates), model.observed()[1]
    shape = context.rows, points.design.width

    def exponentials(part: str) -> Floats:
        unit = Exponential(points.batch(np.ones(shape)))
        return draw(unit, streams=streams.part(part), context=context).data.reshape(shape)

    lifetime = _lifetimes(model, predictor, exponentials("lifetime"))
    time, event = np.full(shape, -np.inf), np.ones(shape)  # of a new subject, nothing is known
    if own_data:
        given = (model.vectors()[name].data for name in ("response", "event"))
        time, event = (np.broadcast_to(v.reshape(len(v), -1)[:, : shape[1]], shape) for v in given)
    censoring = _Curve.of(vectors["response"], vectors["event"].data != 0, None)
    limit = np.where(event == 0, time, censoring.reached(time, exponentials("censoring")))
    missing = np.isnan(time) | np.isnan(event) | np.isnan(predictor)
    found = {"lifetime": lifetime, "time": np.minimum(lifetime, limit), "event": lifetime <= limit}
    drawn = {name: points.batch(np.where(missing, np.nan, v)) for name, v in found.items()}
    return drawn | {"event": Batch(drawn["event"].data, drawn["event"].lengths, Kind.TRUTH)}


def _lifetimes(model: Model, predictor: Floats, exponentials: Floats) -> Floats:
    """The times at which the cumulative hazards reach some values."""
    estimates = model.estimates
    if getattr(model.fitter, "func", None) is parametric_hazards:
        return np.exp((np.log(exponentials) - predictor) / _shape(estimates))
    values, vectors = model.observed()
    time, offset = vectors["response"], vectors.get("offset")
    design = model.layout.design(values, time.shape[0], estimates.terms)
    fitted = design.combined(estimates.coef, None if offset is None else offset.data)
    centre = fitted[:, :1]  # keeps the risks finite
    baseline = _Curve.of(time, vectors["event"].data != 0, np.exp(fitted - centre))
    hazards = exponentials * np.exp(centre - predictor)
    return baseline.reached(np.full(hazards.shape, -np.inf), hazards)


def _shape(estimates: Estimates) -> Floats | float:
    return np.exp(estimates.coef[:, -1:]) if estimates.terms[-1] == "log(shape)" else 1.0


@dataclass(frozen=True)
class _Curve:
    """A cumulative hazard just after each of the ascending times, which are padded with `inf`."""

    times: Batch
    hazards: Batch

    @staticmethod
    def of(time: Batch, event: Bools, risks: Floats | None) -> "_Curve":
        """Kalbfleisch and Prentice's baseline, or without `risks` the Kaplan-Meier of censoring.

        Tied observations leave one by one, the events first.
        """
        given = padded(time, np.inf), event, 1.0 if risks is None else risks
        times, event, own = np.broadcast_arrays(*given)
        order = np.lexsort((~event, times))
        times, event, own = (np.take_along_axis(v, order, 1) for v in (times, event, own))
        own = np.where(np.arange(own.shape[1]) < time.sizes[:, np.newaxis], own, 0)
        at_risk = own[:, ::-1].cumsum(axis=1)[:, ::-1]
        counted = (own > 0) & (~event if risks is None else event)
        jumps = np.where(counted, -np.log1p(-own / at_risk) / own, 0)
        return _Curve(Batch(times), Batch(jumps.cumsum(axis=1)))

    def reached(self, start: Floats, gain: Floats) -> Floats:
        """The first times, from `start` on, by which it has gained so much. Else `inf`."""
        found: Batch = over_rows(_reached, self.times, self.hazards, Batch(start), Batch(gain))
        return found.data


@kernel
def _reached(times: Floats, hazards: Floats, start: Floats, gain: Floats) -> Floats:
    found = np.full(len(gain), np.inf)
    for i in range(len(gain)):
        earlier = np.searchsorted(times, start[i])
        place = np.searchsorted(hazards, gain[i] + (hazards[earlier - 1] if earlier else 0.0))
        if place < len(times):
            found[i] = times[place]
    return found

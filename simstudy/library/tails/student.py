"""Student's t distribution."""

from statistics import NormalDist

import numpy as np
import scipy

from simstudy.core.arrays import Floats
from simstudy.core.result import Alternative
from simstudy.library.tails.t_kernels import fill_normal_tails, fill_quantiles, fill_tails


def t_tail(t: Floats | float, df: Floats | float) -> Floats:
    """The probability above `t`. An infinite `df` gives the normal distribution."""
    normal = np.asarray(df == np.inf)
    if normal.all():
        return _normal_tail(t if np.size(df) == 1 else alike(t, df)[0])
    t, df = alike(t, df)
    tails = np.empty(t.shape)
    if fill_tails(t.ravel(), df.ravel(), tails.ravel()):
        left = np.isnan(tails)
        tails[left] = scipy.special.stdtr(df[left], -t[left])
    return np.where(normal, _normal_tail(t), tails) if normal.any() else tails


def _normal_tail(z: Floats | float) -> Floats:
    z = np.ascontiguousarray(z, np.float64)
    tails = np.empty(z.shape)
    fill_normal_tails(z.ravel(), tails.ravel())
    return tails


def normal_quantile(p: Floats | float) -> Floats | float:
    """A single level, such as the confidence, spares the run the import of `scipy.special`."""
    if isinstance(p, float) and 0 < p < 1:
        return NormalDist().inv_cdf(p)
    return np.asarray(scipy.special.ndtri(p))


def t_quantile(p: Floats | float, df: Floats | float) -> Floats:
    """The value that has probability `p` below it."""
    if isinstance(p, float) and np.size(df) > 1 and np.min(df) == np.max(df):
        return np.full(np.shape(df), t_quantile(p, np.ravel(df)[:1]))
    normal, _ = alike(normal_quantile(p), df)
    p, df = alike(p, df)
    quantiles = np.empty(p.shape)
    if fill_quantiles(p.ravel(), normal.ravel(), df.ravel(), quantiles.ravel()):
        left = np.isnan(quantiles)
        # SciPy gives +inf at p = 0.
        quantiles[left] = np.copysign(scipy.special.stdtrit(df[left], p[left]), p[left] - 0.5)
    return quantiles


def t_p_value(statistic: Floats, df: Floats | float, alternative: Alternative) -> Floats:
    if alternative == "two-sided":
        return np.minimum(2.0 * t_tail(np.abs(statistic), df), 1.0)
    return t_tail(statistic if alternative == "greater" else -statistic, df)


def alike(*values: Floats | float) -> list[Floats]:
    """Contiguous arrays of one shape."""
    arrays = [np.ascontiguousarray(each, np.float64) for each in values]
    shape = np.broadcast(*arrays).shape
    return [each if each.shape == shape else np.full(shape, each) for each in arrays]

"""SciPy's tests and statistics, as `scipy.ks_2samp(x, y)`.

Only what is listed here is offered, so nothing draws, plots or takes a function.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from inspect import Parameter
from typing import Annotated, Any, Literal

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.broadcast import common_lengths
from simstudy.core.context import Context
from simstudy.core.errors import InputError, unknown
from simstudy.core.parameters import COUNT, Numeric, Vector
from simstudy.core.registry import NAMESPACES, Function
from simstudy.core.result import Alternative
from simstudy.core.values import Value
from simstudy.library.from_scipy.anderson import BEYOND_TABLE, anderson
from simstudy.library.from_scipy.calls import ALONE, Routine, apply
from simstudy.primitives.subset import complete


@dataclass(frozen=True)
class _Usage:
    """How a function takes its data.

    Attributes
    ----------
    samples
        How many of its first parameters are data.
    stacked
        Its `axis`, if it has one, gives each row the value that it would get alone.
    counts
        Its data are counts or p-values, of which none may be dropped.
    """

    samples: int
    group: Literal["test", "statistic"] = "test"
    paired: bool = False
    stacked: bool = True
    counts: bool = False
    stack: Callable[[list[Floats]], Ints] | None = None


def _by_ties(samples: list[Floats]) -> Ints:
    ordered = np.sort(np.concatenate(samples, axis=1), axis=1)
    return np.asarray((ordered[:, 1:] == ordered[:, :-1]).any(axis=1), np.int64)


def _ties_alone(samples: list[Floats]) -> Ints:
    return ALONE * _by_ties(samples)


def _tied_differences_alone(samples: list[Floats]) -> Ints:
    differences = samples[0] - samples[1] if len(samples) == 2 else samples[0]
    return _ties_alone([np.abs(differences), np.zeros((len(differences), 1))])


_TABLE = _Usage(1, stacked=False, counts=True)
_OFFERED = {
    "anderson cramervonmises jarque_bera kstest kurtosistest normaltest quantile_test shapiro "
    "skewtest ttest_1samp": _Usage(1),
    "brunnermunzel cramervonmises_2samp ks_2samp ranksums ttest_ind": _Usage(2),
    "alexandergovern bartlett f_oneway fligner kruskal levene median_test": _Usage(1),
    "mannwhitneyu": _Usage(2, stack=_by_ties),
    "ansari mood": _Usage(2, stack=_ties_alone),
    "epps_singleton_2samp": _Usage(2, stacked=False),
    "wilcoxon": _Usage(2, paired=True, stack=_tied_differences_alone),
    "linregress pearsonr pointbiserialr spearmanrho ttest_rel": _Usage(2, paired=True),
    "friedmanchisquare": _Usage(1, paired=True),
    "chatterjeexi kendalltau somersd spearmanr theilslopes": _Usage(2, paired=True, stacked=False),
    "chisquare power_divergence": _Usage(2, paired=True, counts=True),
    "combine_pvalues": _Usage(1, counts=True),
    "barnard_exact boschloo_exact chi2_contingency fisher_exact": _TABLE,
    "binomtest poisson_means_test ttest_ind_from_stats": _Usage(0),
    "circmean circstd circvar differential_entropy expectile gmean gstd hmean iqr kstat kstatvar "
    "kurtosis median_abs_deviation moment percentileofscore pmean sem skew tmax tmean tmin "
    "trim_mean tsem tstd tvar variation": _Usage(1, "statistic"),
    "entropy": _Usage(2, "statistic", paired=True),
    "energy_distance wasserstein_distance": _Usage(2, "statistic"),
}

_OPTIONS: dict[str, Any] = {
    "alternative": Alternative,
    **dict.fromkeys(["args", "limits", "t"], list[float]),
    **dict.fromkeys(
        "cdf center dist distribution interpolation kind method ties variant "  # noqa: SIM905
        "zero_method".split(),
        str,
    ),
    **dict.fromkeys(
        "bias correction equal_var fisher normalize pooled use_continuity "  # noqa: SIM905
        "y_continuous".split(),
        bool,
    ),
    **dict.fromkeys(["ddof", "k", "k1", "k2", "n", "order", "window_length"], int),
    **dict.fromkeys(
        "alpha base diff high low lowerlimit mean1 mean2 n1 n2 nobs1 nobs2 p popmean "  # noqa: SIM905
        "proportiontocut q score std1 std2 trim upperlimit".split(),
        float,
    ),
    **dict.fromkeys(["lambda_", "scale"], float | str),
}

#: Options that have another type in one function. `None` is one that takes a function or an object.
_OWN_OPTIONS: dict[str, dict[str, Any]] = {
    "moment": {"center": float},
    "median_abs_deviation": {"center": None},
    **{
        name: {"method": None}
        for name in ("ttest_ind", "pearsonr", "spearmanrho", "chi2_contingency", "fisher_exact")
    },
}


def _load() -> Mapping[str, Function]:
    import scipy.stats

    return {
        name: _function(name, getattr(scipy.stats, name), usage)
        for names, usage in _OFFERED.items()
        for name in names.split()
        if hasattr(scipy.stats, name)
    }


def _function(name: str, original: Callable[..., Any], usage: _Usage) -> Function:
    declared = inspect.signature(original).parameters
    signature = _signature(list(declared.values()), usage, _OPTIONS | _OWN_OPTIONS.get(name, {}))
    stacked = usage.stacked and "axis" in declared
    routine = partial(anderson, original) if name == "anderson" else original

    def implementation(*positional: Any, context: Context, **keywords: Any) -> Value:
        given = signature.bind(*positional, context=context, **keywords).arguments
        del given["context"]
        samples: list[Batch] = []
        for key in list(declared)[: usage.samples]:
            sample = given.pop(key, ())
            samples += sample if isinstance(sample, tuple) else [sample]
        options = _defaults(name, declared, context) | given | ({"axis": 1} if stacked else {})
        if "cdf" in options:
            options["cdf"] = _cdf_named(str(options["cdf"]))

        def call(arrays: list[Floats]) -> Any:
            return routine(*arrays, **options)

        samples = _prepared(name, samples, usage, context)
        return apply(Routine(call, stacked, usage.stack), samples, context)

    implementation.__signature__ = signature  # type: ignore[attr-defined]
    implementation.__doc__ = f"SciPy's `scipy.stats.{name}`, whose manual explains its arguments."
    if name == "anderson":
        implementation.__doc__ += f"\n\n{BEYOND_TABLE}"
    return Function(f"scipy.{name}", implementation, usage.group)


def _signature(
    declared: list[Parameter], usage: _Usage, options: Mapping[str, Any]
) -> inspect.Signature:
    """The data and the plain options. Those after an option that is left out need their names."""
    data = Annotated[Numeric, COUNT] if usage is _TABLE else Vector
    offered = [parameter.replace(annotation=data) for parameter in declared[: usage.samples]]
    by_position = True
    for parameter in declared[usage.samples :]:
        annotation = options.get(parameter.name)
        by_position &= annotation is not None
        if annotation is not None:
            kind = parameter.kind if by_position else Parameter.KEYWORD_ONLY
            offered.append(parameter.replace(annotation=annotation, kind=kind))
    context = Parameter("context", Parameter.KEYWORD_ONLY, annotation=Context)
    return inspect.Signature([*offered, context])


def _defaults(name: str, declared: Mapping[str, Parameter], context: Context) -> dict[str, Any]:
    if name == "theilslopes":
        return {"alpha": context.confidence}
    return {"method": "interpolate"} if name == "anderson" and "method" in declared else {}


def _cdf_named(name: str) -> Any:
    """Given the name "norm", SciPy 1.18's `kstest` takes a function without location and scale."""
    from scipy import stats

    families = stats.rv_continuous, stats.rv_discrete
    known = {word: found for word, found in vars(stats).items() if isinstance(found, families)}
    if name not in known:
        raise InputError(unknown("distribution of SciPy", name, known))
    return known[name].cdf


def _prepared(name: str, samples: list[Batch], usage: _Usage, context: Context) -> list[Batch]:
    if usage is _TABLE:
        return [_table(name, samples[0])]
    if usage.samples and not samples:
        raise InputError("it needs samples")
    if usage.group == "test" and not usage.counts:
        if usage.paired:
            return complete(samples, context)
        return [complete([sample], context)[0] for sample in samples]
    if usage.paired:
        common_lengths(samples, context)
    return samples


def _table(name: str, table: Batch) -> Batch:
    if table.ndim != 2:
        raise InputError(f"the table must be a matrix of counts, not {table.noun}")
    if name.endswith("exact") and (table.shape != (2, 2) or table.lengths is not None):
        raise InputError("the table must be 2 by 2")  # on a larger one Fisher's test would draw
    return Batch(np.rint(table.data), table.lengths)


NAMESPACES.setdefault("scipy", []).append(_load)

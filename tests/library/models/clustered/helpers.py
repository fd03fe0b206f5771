from tests.library.models.helpers import failure, on
from tests.library.models.mixed.helpers import columns_of


def call_of(case, options=""):
    """The expression that fits a case of `designs`."""
    for key, name in [("weights", "w"), ("offset", "o")]:
        options += f", {key}={name}" if name in case.data else ""
    if case.model == "mmrm":
        options += f', subject=g, visit=t, covariance="{case.kind}", reml={case.reml}'
        return f'mmrm("{case.formula}"{options})'
    if case.model == "gee":
        options += f', cluster=g, visit=t, correlation="{case.kind}", link="{case.link}"'
        return f'gee("{case.formula}", "{case.family}"{options})'
    options += ", cluster=g" if case.kind in ("cluster", "CR2") else ""
    options += "" if case.kind == "cluster" else f', cov="{case.kind}"'
    return f'ols("{case.formula}"{options})'


def fit_of(case, options=""):
    return on(call_of(case, options), **columns_of(case.data))


def failure_of(case, options=""):
    return failure(call_of(case, options), **columns_of(case.data))

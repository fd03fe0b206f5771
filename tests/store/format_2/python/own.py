import warnings

from limits import HIGH, LOW


def ends(x):
    if x[0] > HIGH:
        print("refused")
        raise ValueError("too large")
    if x[0] < LOW:
        warnings.warn("small", stacklevel=1)
    return {"last": x[-1], "first": x[0]}

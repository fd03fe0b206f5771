def ends(x):
    if x[0] > 4:
        raise ValueError("too large")
    return {"first": x[0], "last": x[-1]}

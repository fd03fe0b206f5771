import numpy as np


def pair_median(sample):
    """The median of the means of all ordered pairs."""
    return np.median((sample[:, np.newaxis] + sample) / 2)

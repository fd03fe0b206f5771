"""The 256 layers of the ziggurats (Marsaglia and Tsang 2000), with the figures that NumPy uses.

A random integer times a layer's width is a candidate, which is taken at once if the integer is
below the layer's core.
"""

from pathlib import Path

import numpy as np

_LAYERS = np.loadtxt(Path(__file__).with_suffix(".csv"), delimiter=",").T.copy()

NORMAL_WIDTHS, NORMAL_CORES, NORMAL_HEIGHTS = _LAYERS[0], _LAYERS[1].astype(np.int64), _LAYERS[2]
NORMAL_TAIL = 3.654152885361009
NORMAL_TAIL_INVERSE = 0.2736612373297583

EXPONENTIAL_WIDTHS, EXPONENTIAL_CORES = _LAYERS[3], _LAYERS[4].astype(np.int64)
EXPONENTIAL_HEIGHTS = _LAYERS[5]
EXPONENTIAL_TAIL = 7.69711747013105

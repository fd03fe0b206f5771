"""The decorators that compile a function with Numba on its first call."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Compilable = TypeVar("Compilable", bound=Callable[..., Any])

#: The last release whose internals are tested. Later ones are used through their public interface.
LAST_TESTED_NUMBA = (0, 68)

if numba.version_info.short <= LAST_TESTED_NUMBA:
    from simstudy.jit.internals import dispatcher
else:
    from simstudy.jit.public import dispatcher


def kernel(function: Compilable) -> Compilable:
    """Compile a function on first use. It releases the GIL, and divides by zero as NumPy does.

    Call other kernels as globals: a kernel that takes one as an argument is never cached.
    """
    return _compiled(function)


def in_place_kernel(function: Compilable) -> Compilable:
    """A kernel that makes no array and returns none. No callee may return a new one or a slice.

    It counts no references, so it compiles sooner, and passes arrays to other kernels for free.
    """
    return _compiled(function, _nrt=False)


def reordering_kernel(function: Compilable) -> Compilable:
    """A kernel whose sums may be regrouped into SIMD lanes. It still honours nan and inf.

    The grouping depends on the length of the loop alone, so a loop over one replicate's own
    values gives the same bits in any batch. A loop across replicates does not.
    """
    return _compiled(function, fastmath={"reassoc", "contract"})


def checked_kernel(function: Compilable) -> Compilable:
    """A kernel that raises `IndexError` for an index that is out of bounds."""
    return _compiled(function, boundscheck=True)


def inlined(function: Compilable) -> Compilable:
    """A small step that is pasted into the kernels that call it."""
    return _compiled(function, forceinline=True)


def _compiled(function: Compilable, **options: object) -> Compilable:
    # Numba would give a callee those options of its first caller that it does not set itself.
    defaults = {"fastmath": False, "boundscheck": False, "nogil": True, "error_model": "numpy"}
    return cast(Compilable, dispatcher(function, defaults | options))

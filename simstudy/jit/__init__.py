"""Compiling with Numba. Every use of its internals, and of LLVM's, is here."""

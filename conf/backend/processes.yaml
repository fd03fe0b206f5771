# A process for each job. They suit SciPy's functions, and machines with many cores.
kind: processes

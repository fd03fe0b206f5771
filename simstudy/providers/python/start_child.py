"""The script that a child interpreter runs.

With `python -c`, tracebacks would show that program as the source of the user's `eval`.
"""

import importlib
import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parents[3]))  # the study may have found it only there
    importlib.import_module("simstudy")
    sys.path.pop()
    from simstudy.providers.python.serve import main

    main()

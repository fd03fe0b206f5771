"""What the files in a run's folder are called. `docs/run-format.md` says what they hold."""

RECORD_FILE = "run.json"
LABELS_FILE = "labels.json"  # apart from the record, which a running run keeps rewriting
STUDY_FILE = "study.yaml"
SCENARIOS_FILE = "scenarios.parquet"
FINGERPRINTS_FILE = "fingerprints.parquet"
SUMMARY_FILE = "summary.parquet"
BOOTSTRAPS_FILE = "bootstraps.parquet"
REPLICATES_FOLDER = "replicates"
LOG_FILE = "printed.log"
LOCK_FILE = ".lock"
HEARTBEAT_FILE = ".heartbeat"
PROGRESS_FILE = "progress.json"
SOLUTION_FILE = "solution.json"

#: All the names above. No copy of a user's file may take one.
RUN_FILES = frozenset(value for name, value in vars().copy().items() if name.isupper())

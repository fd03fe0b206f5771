"""Running a study: tasks, backends, progress and resuming."""

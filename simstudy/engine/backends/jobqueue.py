"""dask-jobqueue, without the handler that it sets on import: Ctrl-C would exit with status 0."""

from unittest import mock

with mock.patch("signal.signal"):  # restoring it afterwards would work only in the main thread
    from dask_jobqueue import SLURMCluster
    from dask_jobqueue.core import Job, JobQueueCluster
    from dask_jobqueue.slurm import SLURMJob

__all__ = ["Job", "JobQueueCluster", "SLURMCluster", "SLURMJob"]

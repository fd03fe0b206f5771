# Dask workers as Slurm jobs. Any argument of dask-jobqueue's SLURMCluster may be added.
kind: slurm
jobs: 4                # Slurm jobs to keep queued or running
wait: null             # seconds without any worker before the run gives up. If null, for ever

cores: 4               # of each job, with a worker on each
memory: 8GB            # of each job
walltime: "01:00:00"   # a job that ends is replaced
queue: null
account: null
interface: null        # the network that workers use, such as ib0
job_extra_directives: []
job_script_prologue: []
log_directory: slurm-logs

# Without TLS, anyone on the cluster's network could run code as you.
security: true
shared_temp_directory: "~"   # where jobs find the run's keys

# A SLURM cluster. The requests fit the `paper` preset; docs/cluster.md shows the lines that a site changes.
executor: slurm
jobs: 100
# The most cores for one job, and for those that run on the login node.
cores: 8
local-cores: 2
latency-wait: 60
keep-going: true
# squeue works whether or not the cluster keeps accounts.
slurm-status-command: squeue
# A job that meets its time limit goes on from its last checkpoint.
retries: 3

default-resources:
  # slurm_account: my-project
  # slurm_partition: cpu
  runtime: 60
  mem_mb: 8000

set-threads:
  manifest: 8
  preprocess: 8
  train: 8
  imported: 4
  sweep: 4
  stream: 4
  measure: 4
  scans: 4

# `runtime` is in minutes. A retry gets more memory.
set-resources:
  manifest: {runtime: 120, mem_mb: 16000 * attempt}
  preprocess: {runtime: 120, mem_mb: 24000 * attempt}
  train: {runtime: 720, mem_mb: 16000 * attempt, gpu: 1}
  imported: {runtime: 60, mem_mb: 12000 * attempt, gpu: 1}
  sweep: {runtime: 240, mem_mb: 12000 * attempt, gpu: 1}
  stream: {runtime: 480, mem_mb: 12000 * attempt, gpu: 1}
  measure: {runtime: 60, mem_mb: 12000 * attempt, gpu: 1}
  report: {runtime: 60, mem_mb: 24000 * attempt}
  scans: {runtime: 30, mem_mb: 12000 * attempt, gpu: 1}

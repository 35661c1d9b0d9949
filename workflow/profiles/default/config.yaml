# Snakemake applies this to every run, whichever other profile is chosen. It finds it through the link ./profiles.

# Compare every input by content, so that the fresh timestamps of `dvc pull` rerun nothing.
max-checksum-file-size: 100GB
# After a kill the same command continues. Snakemake's own lock would outlive the kill, so the Snakefile holds another.
rerun-incomplete: true
nolock: true
scheduler: greedy

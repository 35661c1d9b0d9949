# Snakemake owns the graph; DVC versions what it makes. See docs/dvc.md.
vars:
  - config/config.yaml:preset

stages:
  pipeline:
    cmd:
      - mkdir -p data/${preset}/raw results/${preset}/scans
      - snakemake --profile "\${EDCP_PROFILE:-workflow/profiles/local}"
    # Only Snakemake can tell what is out of date, since it also watches the user's own folders.
    always_changed: true
    params:
      - config/config.yaml:
    # Without `persist`, DVC would delete each output before Snakemake could look at it.
    outs:
      # These hold scans.
      - data/${preset}/raw: { persist: true }
      - data/${preset}/processed: { persist: true }
      - results/${preset}/scans: { persist: true }
      # These hold none.
      - results/${preset}/models: { persist: true }
      - results/${preset}/runs: { persist: true }
      - results/${preset}/report: { persist: true }
      - .snakemake/metadata: { persist: true }

metrics:
  - results/${preset}/report/metrics.json

plots:
  - results/${preset}/report/stream.csv:
      template: workflow/stream-plot.json
      x: position
      y: running_dice
      title: Mean Dice so far along the stream

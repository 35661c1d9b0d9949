# Generated phantoms: all three tasks and every method, table and figure, in minutes on two cores and with no download.
one_job_per: row

data:
  fundus: {layout: vptta, phantoms: {count: 20}, domains: [A, B, C]}
  brats: {layout: brats, phantoms: {count: 8}}
  heart: {layout: mmwhs, phantoms: {count: 8}}

split: {train: 0.5, tune: 0.1, report: 0.4}
training: {steps: 80, batch_size: 4, learning_rate: 3e-3, encoder: random}

tasks:
  fundus:
    task: {preprocessing: {size: [64, 64]}}
    experiments:
      main:
        sources: [A, B]
        orders: [paper, mixed, own]
        once: [views, intent, cotta, sar, grata]
        show: [table1, gain, distances, orders, harm, quality, detection, timeline]
      cost: {rows: [source, norm-all, tent, cotta, sar, vptta, edcp, edcp-plus], sources: [A], show: [table5]}
      ablation: {rows: [source, ablation, edcp], sources: [A], show: [table4]}
      plus-ablation: {rows: [source, plus-no-statistics, edcp-plus], sources: [A], show: [settings]}
      sensitivity: {rows: [edcp, rate-0.1, bank-5, threshold-0.99], sources: [A], show: [settings]}
      rounds: {rows: [source, norm-all, tent, edcp, edcp-plus], sources: [A], rounds: 5, show: [figure3, forgetting]}
      recipes: {rows: [source, edcp, edcp-plus], sources: [A], recipes: [plain, strong], show: [recipes]}
      tuned: {rows: [source, norm-tuned], sources: [A], show: [gain]}
      example: {rows: [source, norm-all, vptta, edcp, edcp-plus], sources: [A], show: [figure4]}

  brats:
    task: {preprocessing: {size: [32, 32], slice_step: 4}}
    split: {train: 5, tune: 1, report: 2}
    experiments:
      main: {rows: [methods, for-slices], sources: [FLAIR], show: [table2, gain, distances, timeline]}
      example: {rows: [source, norm-all, vptta, edcp, edcp-plus], sources: [FLAIR], show: [figure4]}

  heart:
    task: {preprocessing: {size: [32, 32, 32]}}
    split: {train: 5, tune: 1, report: 2}
    training: {batch_size: 2, learning_rate: 1e-2}
    experiments:
      main: {show: [table3, gain, distances]}
      example: {rows: [source, norm-all, vptta, edcp, edcp-plus], show: [figure4]}

# Real scans at a size that a CPU can finish. Put or link them at these paths, or name other paths in config.yaml.
skip_absent: true

data:
  fundus: {layout: vptta, path: data/originals/fundus}
  brats: {layout: brats, path: data/originals/brats}

experiments:
  # Three runs, each with its own seed and order; the slow baselines make only the first.
  main:
    orders: [paper, {random: 2}, own]
    seeds: [0, 1, 2]
    paired: true
    once: [views, intent, tent, cotta, sar, vptta, grata]

tasks:
  fundus:
    task: {preprocessing: {size: [128, 128]}}
    split: {train: 0.45, tune: 0.2, report: 0.35, max_tune: 20, max_report: 50}
    training: {steps: 250, batch_size: 8}
    experiments:
      main: {show: [table1, gain, distances, orders, harm, quality, detection, timeline, table5]}
      recipes: {rows: [methods], recipes: [plain, strong], orders: [paper, own], show: [recipes, harm]}
      ablation: {rows: [source, ablation, edcp], show: [table4, efficiency]}
      plus-ablation: {rows: [source, plus-parts, edcp-plus], orders: [paper, own], show: [settings, harm]}
      sensitivity: {rows: [edcp, sensitivity], show: [settings]}
      rounds: {rows: [source, norm-all, tent, vptta, edcp, edcp-plus], rounds: 5, show: [figure3, forgetting]}
      tuned: {rows: [source, norm-all, tuned], show: [dice, gain]}
      example: {rows: [source, norm-all, vptta, edcp, edcp-plus], show: [figure4]}

  brats:
    task: {preprocessing: {size: [96, 96], slice_step: 4}}
    split: &fifteen-patients {train: 7, tune: 3, report: 5}
    training: {steps: 300, batch_size: 12}
    experiments:
      main: {rows: [methods, for-slices], show: [table2, gain, distances, orders, harm, quality, detection, timeline]}
      recipes: {rows: [methods, for-slices], recipes: [plain, strong], orders: [paper, own], show: [recipes, harm]}
      plus-ablation: {rows: [source, plus-parts, edcp-plus], orders: [paper, own], show: [settings, harm]}
      tuned: {rows: [source, norm-volume-tuned], show: [gain]}
      example: {rows: [source, norm-all, vptta, edcp, edcp-plus], show: [figure4]}

  brats-3d:
    data: [brats]
    task: {like: brats, network: unet3d, preprocessing: {layout: volume, size: [48, 64, 64]}}
    split: *fifteen-patients
    training: {steps: 200, batch_size: 2, learning_rate: 3e-3}
    experiments:
      main: {orders: [paper], seeds: [0], sources: [T2, FLAIR], show: [dice, gain, distances]}

# The paper's experiments at full size. It wants several GPUs; docs/cluster.md estimates the cost.
# A set that is not at its path is downloaded, but MM-WHS must be placed by hand.
data:
  fundus: {layout: vptta, path: data/originals/fundus, download: true}
  brats: {layout: brats, path: data/originals/brats, download: true}
  heart: {layout: mmwhs, path: data/originals/mmwhs}

training: {epochs: 200, batch_size: 8, optimiser: sgd, learning_rate: 1e-3}

experiments:
  main: {seeds: [0, 1, 2]}

tasks:
  fundus:
    as_published: true
    split: {published: true}
    experiments:
      main: {show: [table1, gain, distances, detection, timeline, table5]}
      orders: {rows: [methods], orders: [paper, {random: 3}, mixed], show: [orders]}
      ablation: {rows: [source, ablation, edcp], seeds: [0, 1, 2], show: [table4, efficiency]}
      sensitivity: {rows: [edcp, sensitivity], show: [settings]}
      rounds: {rows: [methods], rounds: 5, show: [figure3, forgetting]}
      example: {rows: [source, norm-all, vptta, edcp, edcp-plus], show: [figure4]}

  # The published protocol uses every image, so tuning and the source's own unseen images need a split.
  fundus-split:
    task: fundus
    data: [fundus]
    experiments:
      main: {rows: [methods, tuned], orders: [paper, own], seeds: [0], show: [dice, gain, harm]}
      plus-ablation: {rows: [source, plus-parts, edcp-plus], orders: [paper, own], show: [settings, harm]}

  # Leak-free: other patients than the network trained on, every slice, Dice by volume.
  brats:
    experiments:
      main: {rows: [methods, for-slices], orders: [paper, own], show: [table2, gain, distances, harm, timeline]}
      example: {rows: [source, norm-all, vptta, edcp, edcp-plus], show: [figure4]}
      plus-ablation: {rows: [source, plus-parts, edcp-plus], orders: [paper, own], show: [settings, harm]}

  # The authors' protocol, for comparing with their Table 2.
  brats-published:
    data: [brats]
    as_published: true
    split: {published: true}
    experiments:
      main: {rows: [methods, for-slices], seeds: [0], show: [table2, gain]}

  heart:
    as_published: true
    split: {published: true}
    training: {batch_size: 2}
    experiments:
      main: {show: [table3, gain, distances]}
      example: {rows: [source, norm-all, vptta, edcp, edcp-plus], show: [figure4]}

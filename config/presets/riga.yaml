# RIGA+, the real fundus benchmark that needs no account: a 1.1 GB download, at full size. It wants a GPU.
data:
  riga: {layout: riga, path: data/originals/riga, download: true}

training: {epochs: 200, batch_size: 8, optimiser: sgd, learning_rate: 1e-3}

tasks:
  riga:
    task: fundus
    experiments:
      # Its literature trains on the two RIGA sites and adapts to the MESSIDOR ones.
      main:
        sources: [BinRushed, Magrabia]
        orders: [paper, {random: 2}, own]
        seeds: [0, 1, 2]
        paired: true
        show: [dice, gain, distances, orders, harm, detection, timeline, efficiency, figure4]
      plus-ablation: {rows: [source, plus-parts, edcp-plus], sources: [BinRushed, Magrabia], show: [settings]}

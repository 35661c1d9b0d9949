# Every stage at the least size, to test the pipeline and a cluster's set-up. Its Dice means nothing.
data:
  fundus: {layout: vptta, phantoms: {count: 8, size: [48, 48]}, domains: [A, B]}

training: {steps: 4, batch_size: 2, encoder: random}

tasks:
  fundus:
    task: {preprocessing: {size: [32, 32]}}
    experiments:
      main: {rows: [source, edcp], sources: [A], show: [table1, table5, figure4]}

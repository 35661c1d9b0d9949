# Six tasks with two sources each, every one with a BatchNorm and an InstanceNorm network, at a size for one CPU core.
# docs/wide.md describes it. Put or link the data at these paths, or name other paths in config.yaml.
one_job_per: row

data:
  cardiac: {path: data/originals/cardiac/cases.csv}
  polyps: {path: data/originals/polyps/cases.csv}
  lungs: {path: data/originals/lungs/cases.csv}
  abdomen: {path: data/originals/abdomen/cases.csv}
  brats: {layout: brats, path: data/originals/brats}
  fundus: {layout: vptta, path: data/originals/fundus}

labels: {brats: BraTS, MnMs_A: M&Ms A, MnMs_B: M&Ms B}

split: {train: 0.55, tune: 0.2, report: 0.25, max_tune: 25, max_report: 25}
training: {steps: 600, batch_size: 8, learning_rate: 5e-3}

experiments:
  main:
    rows: [source, norm, views, intent, norm-all, tent, cotta, sar, vptta, grata, edcp, edcp-plus, edcp-plus-thorough]
    orders: [paper, own]
    show: [summary, quality, dice, gain, harm]
  rounds: {rows: [source, edcp-plus], rounds: 5, show: [forgetting]}
  mixed: {rows: [source, edcp-plus], orders: [paper, mixed], show: [orders]}
  parts: {rows: [source, plus-parts, edcp-plus], show: [gain]}

tasks:
  cardiac:
    task:
      regions: {LV: [1], MYO: [2], RV: [3]}
      activation: softmax
      network: small-unet
      preprocessing: {layout: slices, channels: 1, size: [96, 96], slice_step: 2, intensity: percentile}
    split: {max_tune: 8, max_report: 8}
    experiments: {main: &hearts {sources: [MnMs_B, bSSFP]}, rounds: *hearts, mixed: *hearts, parts: *hearts}

  polyps:
    task:
      regions: {polyp: [1]}
      network: small-unet
      mirror: [0, 1]
      preprocessing: {size: [64, 64]}
    training: {steps: 1200}
    experiments: {main: &colons {sources: [Kvasir, ClinicDB]}, rounds: *colons, mixed: *colons, parts: *colons}

  lungs:
    task:
      regions: {lungs: [1]}
      network: small-unet
      mirror: [1]
      preprocessing: {channels: 1, size: [96, 96]}
    training: {steps: 300}
    experiments: {main: &chests {sources: [Montgomery, JSRT]}, rounds: *chests, mixed: *chests, parts: *chests}

  # The one task in 3D. Left and right differ, so nothing is mirrored.
  abdomen:
    task:
      regions: {liver: [1], right kidney: [2], left kidney: [3], spleen: [4]}
      activation: softmax
      network: small-unet
      # The short axis goes last: oneDNN's bfloat16 gradients are wrong for a map whose first axis is 2 long.
      preprocessing: {layout: volume, channels: 1, axes: ARS, size: [64, 64, 16], intensity: percentile}
    split: {train: 0.45, tune: 0.2, report: 0.35, max_tune: 8, max_report: 8}
    training: {steps: 500, batch_size: 1, learning_rate: 1e-2}

  brats:
    task:
      network: small-unet
      preprocessing: {size: [64, 64], crop: centre, crop_side: 192, slice_step: 8}
    split: {train: 7, tune: 3, report: 5}
    training: {steps: 800}
    experiments: {main: &brains {sources: [T2, FLAIR]}, rounds: *brains, mixed: *brains, parts: *brains}

  fundus:
    task: {preprocessing: {size: [96, 96]}}
    training: {steps: 200, learning_rate: 1e-3}
    experiments: {main: &eyes {sources: [A, B]}, rounds: *eyes, mixed: *eyes, parts: *eyes}

  # The same six with InstanceNorm, z-scores and nnU-Net's changes of appearance. `norm` has no statistics to swap here.
  cardiac-instance: &instance
    variant_of: cardiac
    task: {network: small-unet, norm: instance, preprocessing: {intensity: z-score, per_channel: true}}
    experiments:
      main: {recipes: [moderate], rows: [source, views, tent, cotta, sar, vptta, grata, edcp, edcp-plus, edcp-plus-thorough]}
      rounds: {recipes: [moderate]}
      mixed: {recipes: [moderate]}
      parts: {recipes: [moderate]}
  polyps-instance: {<<: *instance, variant_of: polyps}
  lungs-instance: {<<: *instance, variant_of: lungs}
  abdomen-instance: {<<: *instance, variant_of: abdomen}
  brats-instance: {<<: *instance, variant_of: brats}
  fundus-instance: {<<: *instance, variant_of: fundus, training: {steps: 500, learning_rate: 5e-3}}

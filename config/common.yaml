# What all presets share. A row runs only where an experiment names it or its group; the default group is `methods`.
rows:
  source: {method: source}
  background: {method: background}
  norm: {method: norm, options: {scope: image}}
  norm-volume: {method: norm, options: {scope: volume}, group: for-slices}
  # The case's own statistics and no learning: the control for TENT, CoTTA, SAR and GraTa.
  norm-all: {method: norm, options: {share: 1, scope: volume}}
  views: {method: views}
  intent: {method: intent}
  tent: {method: tent}
  cotta: {method: cotta}
  sar: {method: sar}
  vptta: {method: vptta}
  grata: {method: grata}
  edcp: {method: edcp}
  edcp-warm-up: {method: edcp, options: {warm_up: true}}
  edcp-plus: {method: edcp-plus}
  edcp-plus-thorough: {method: edcp-plus, options: {thorough: true}, group: thorough}

  # Table 4: the prompt alone, then with alignment, then decomposed. `edcp` adds the gate.
  prompt: {method: edcp, options: {decomposed: false, alignment: false, gate: false}, group: ablation}
  prompt+alignment: {method: edcp, options: {decomposed: false, gate: false}, group: ablation}
  prompt+alignment+decomposition: {method: edcp, options: {gate: false}, group: ablation}

  # edcp-plus with one part taken out.
  plus-no-statistics: {method: edcp-plus, options: {statistics: false}, group: plus-parts}
  plus-no-tones: {method: edcp-plus, options: {tones: false}, group: plus-parts}
  plus-no-zooms: {method: edcp-plus, options: {zooms: false}, group: plus-parts}
  plus-no-teaching: {method: edcp-plus, options: {steps: 0}, group: plus-parts}
  plus-no-judge: {method: edcp-plus, options: {temperature: 1000}, group: plus-parts}

  rate-0.001: {method: edcp, options: {rate: 0.001}, group: sensitivity}
  rate-0.1: {method: edcp, options: {rate: 0.1}, group: sensitivity}
  bank-5: {method: edcp, options: {bank_size: 5}, group: sensitivity}
  bank-40: {method: edcp, options: {bank_size: 40}, group: sensitivity}
  threshold-0.9: {method: edcp, options: {threshold: 0.9}, group: sensitivity}
  threshold-0.99: {method: edcp, options: {threshold: 0.99}, group: sensitivity}

  # Every grid has four points, so that no method is tuned harder than another.
  norm-tuned: {method: norm, options: {scope: image}, sweep: {share: [0.4, 1.0], layers: [10, null]}, group: tuned}
  norm-volume-tuned: {method: norm, options: {scope: volume}, sweep: {share: [0.4, 1.0], layers: [16, null]}, group: tuned-for-slices}
  tent-tuned: {method: tent, sweep: {learning_rate: [1e-6, 1e-5, 1e-4, 1e-3]}, group: tuned}
  cotta-tuned: {method: cotta, sweep: {learning_rate: [1e-6, 1e-5, 1e-4, 1e-3]}, group: tuned}
  sar-tuned: {method: sar, sweep: {learning_rate: [1e-5, 1e-4, 1e-3, 1e-2]}, group: tuned}
  vptta-tuned: {method: vptta, sweep: {learning_rate: [0.005, 0.01, 0.05, 0.1]}, group: tuned}
  grata-tuned: {method: grata, sweep: {learning_rate: [1e-6, 1e-5, 1e-4, 1e-3]}, group: tuned}
  edcp-tuned: {method: edcp, sweep: {rate: [0.001, 0.01], learning_rate: [0.005, 0.05]}, group: tuned}
  edcp-plus-tuned: {method: edcp-plus, sweep: {consensus: [0.5, 1], temperature: [0.02, 0.05]}, group: tuned}

experiments:
  main: {rows: [methods]}

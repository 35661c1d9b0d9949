# What all presets share. A row runs only where an experiment names it or its group; the default group is `methods`.
rows:
  source: {method: source, label: No adaptation}
  background: {method: background, label: All background}
  norm: {method: norm, options: {scope: image}, label: Mixed statistics}
  norm-volume: {method: norm, options: {scope: volume}, group: for-slices, label: Mixed statistics by volume}
  views: {method: views, label: Averaged views}
  intent: {method: intent, label: InTEnt}
  # The case's own statistics and no learning: the control for TENT, CoTTA, SAR and GraTa.
  norm-all: {method: norm, options: {share: 1, scope: volume}, label: Own statistics}
  tent: {method: tent, label: TENT}
  cotta: {method: cotta, label: CoTTA}
  sar: {method: sar, label: SAR}
  vptta: {method: vptta, label: VPTTA}
  grata: {method: grata, label: GraTa}
  edcp: {method: edcp, label: EDCP}
  edcp-warm-up: {method: edcp, options: {warm_up: true}, label: EDCP with warm-up}
  edcp-plus: {method: edcp-plus, label: EDCP-plus}
  edcp-plus-thorough: {method: edcp-plus, options: {thorough: true}, group: thorough, label: EDCP-plus thorough}

  # Table 4: the prompt alone, then with alignment, then decomposed. `edcp` adds the gate.
  prompt: {method: edcp, options: {decomposed: false, alignment: false, gate: false}, group: ablation, label: Prompt}
  prompt+alignment: {method: edcp, options: {decomposed: false, gate: false}, group: ablation, label: + alignment}
  prompt+alignment+decomposition: {method: edcp, options: {gate: false}, group: ablation, label: + decomposition}

  # edcp-plus with one part taken out.
  plus-no-statistics: {method: edcp-plus, options: {statistics: false}, group: plus-parts, label: Without statistics}
  plus-no-tones: {method: edcp-plus, options: {tones: false}, group: plus-parts, label: Without tones}
  plus-no-zooms: {method: edcp-plus, options: {zooms: false}, group: plus-parts, label: Without zooms}
  plus-no-teaching: {method: edcp-plus, options: {steps: 0}, group: plus-parts, label: Without teaching}
  plus-no-judge: {method: edcp-plus, options: {temperature: 1000}, group: plus-parts, label: Without the judge}

  rate-0.001: {method: edcp, options: {rate: 0.001}, group: sensitivity, label: Rate 0.001}
  rate-0.1: {method: edcp, options: {rate: 0.1}, group: sensitivity, label: Rate 0.1}
  bank-5: {method: edcp, options: {bank_size: 5}, group: sensitivity, label: Bank 5}
  bank-40: {method: edcp, options: {bank_size: 40}, group: sensitivity, label: Bank 40}
  threshold-0.9: {method: edcp, options: {threshold: 0.9}, group: sensitivity, label: Threshold 0.9}
  threshold-0.99: {method: edcp, options: {threshold: 0.99}, group: sensitivity, label: Threshold 0.99}

  # Every grid has four points, so that no method is tuned harder than another.
  norm-tuned: {method: norm, options: {scope: image}, sweep: {share: [0.4, 1.0], layers: [10, null]}, group: tuned, label: Mixed statistics (tuned)}
  norm-volume-tuned: {method: norm, options: {scope: volume}, sweep: {share: [0.4, 1.0], layers: [16, null]}, group: tuned-for-slices, label: Mixed statistics by volume (tuned)}
  tent-tuned: {method: tent, sweep: {learning_rate: [1e-6, 1e-5, 1e-4, 1e-3]}, group: tuned, label: TENT (tuned)}
  cotta-tuned: {method: cotta, sweep: {learning_rate: [1e-6, 1e-5, 1e-4, 1e-3]}, group: tuned, label: CoTTA (tuned)}
  sar-tuned: {method: sar, sweep: {learning_rate: [1e-5, 1e-4, 1e-3, 1e-2]}, group: tuned, label: SAR (tuned)}
  vptta-tuned: {method: vptta, sweep: {learning_rate: [0.005, 0.01, 0.05, 0.1]}, group: tuned, label: VPTTA (tuned)}
  grata-tuned: {method: grata, sweep: {learning_rate: [1e-6, 1e-5, 1e-4, 1e-3]}, group: tuned, label: GraTa (tuned)}
  edcp-tuned: {method: edcp, sweep: {rate: [0.001, 0.01], learning_rate: [0.005, 0.05]}, group: tuned, label: EDCP (tuned)}
  edcp-plus-tuned: {method: edcp-plus, sweep: {consensus: [0.5, 1], temperature: [0.02, 0.05]}, group: tuned, label: EDCP-plus (tuned)}

experiments:
  main: {rows: [methods]}

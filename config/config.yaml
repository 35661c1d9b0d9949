# One of the files in presets/: demo, small, wide, riga, paper, custom or tiny.
preset: demo

# Any key of the preset can be overridden here; README.md explains them all. For example:
#
# data:
#   fundus: {path: /scans/Fundus}
# training: {steps: 500}
# rows:
#   tent: {options: {learning_rate: 1e-5}}

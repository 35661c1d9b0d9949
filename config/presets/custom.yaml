# No data of its own: name yours in config.yaml, as config/README.md shows under "Your own task".
experiments:
  main:
    orders: [paper, own]
    show: [dice, gain, distances, harm, quality, detection, timeline, efficiency, figure4]

# One machine. `gpu` is how many jobs may use the GPUs at once: raise it to their number.
cores: all
resources:
  gpu: 1

"""Time the parts round the adapter, each against its plain alternative: python benchmarks/parts.py [PART ...]

Every figure of a line comes from one run, and every measurement has a process of its own.
"""

import sys
import tempfile
from pathlib import Path

from common import apart
from file_parts import files_to_results, preprocessing, report, start_up
from tensor_parts import distances, large_volumes, loading, prompt, prompt_3d, training, volumes

PARTS = [prompt, prompt_3d, training, loading, volumes, large_volumes, distances]
PARTS += [files_to_results, preprocessing, report, start_up]

if __name__ == "__main__":
    for part in PARTS:
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as scratch:
                print(f"{part.__name__}: {apart(part, Path(scratch))}", flush=True)

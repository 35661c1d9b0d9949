"""`edcp bench`: what each method costs, in plain forward passes."""

from typing import Annotated

import typer


def bench(
    methods: Annotated[list[str] | None, typer.Argument(help="The methods to measure.  [default: all]")] = None,
    images: Annotated[int, typer.Option(min=3, help="The stream's length, over three domains.")] = 300,
    size: Annotated[int, typer.Option(min=64, max=4096, help="The images' side.")] = 512,
    device: Annotated[str | None, typer.Option(help="cpu, cuda or cuda:N.  [default: CUDA where present]")] = None,
    precision: Annotated[str, typer.Option(help="auto, float32 or bfloat16.")] = "auto",
    library: Annotated[bool, typer.Option("--library", help="Leave the allocator alone, as edcp.adapt does.")] = False,
) -> None:
    """Time each method's stream against one plain forward pass of ResUNet-34."""
    from edcp.adaptation.catalogue import method_names, module_name
    from edcp.timing.bench import Bench, in_fresh_process

    methods = methods or [name for name in method_names() if name != "background"]
    for method in methods:
        module_name(method)  # a mistyped name fails before the minutes that the others take
    settings = Bench(images, size, device, precision, library)
    unit = in_fresh_process("unit", settings)
    took = f"{unit.seconds * 1000:.1f} ms" if unit.seconds else "one pass"
    print(f"Unit: {took} at 3x{size}x{size} on {unit.hardware}. Streams of {images} images.")
    print(f"{'method':<10} {'precision':<9} {'units':>6} {'ms':>8} {'updates':>7} {'peak MB':>7} {'warm-up s':>9}")
    for method in methods:
        timing = in_fresh_process("stream", settings, method, unit.seconds)
        units = f"{timing.units:.2f}" if timing.units else "-"
        milliseconds = f"{timing.seconds * 1000:.2f}" if timing.seconds else "-"
        note = "  (busy machine: processor time on one thread)" if timing.one_thread else ""
        print(
            f"{method:<10} {timing.precision:<9} {units:>6} {milliseconds:>8} {timing.updates:7} "
            f"{timing.peak_bytes / 1e6:7.0f} {timing.warm_up:9.1f}{note if timing.units else '  (too busy to tell)'}",
            flush=True,
        )

"""Exports a run as a bundle."""

from pathlib import Path

from emotone.engine._errors import ModelError
from emotone.engine._model.provenance import Provenance
from emotone.export._bundle import build_bundle
from emotone.export._optimum import GRAPHS, write_reference_decoder, write_skeleton
from emotone.export._shipped import RUNS


def export_run(run: Path, out: Path, *, reference: bool = False) -> None:
    """Write a bundle for both the CPU and CUDA. Shipped networks stand in for those that the run did not train."""
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise ModelError(f"{out} already exists. Delete it, or choose another --out.")
    network = Provenance.read(run).network
    if network not in GRAPHS:
        raise ModelError(f"{run} holds a {network}, which is no part of a bundle. Export one of: {', '.join(GRAPHS)}.")
    if reference and network in ("epbot", "seq2seq"):
        raise ModelError(f"This {network} is served by optimum's own graph already. Leave out --reference.")
    runs = RUNS | {network: run}
    generator = RUNS["small"] if network in ("reader", "multilingual") else run
    write_skeleton(run)
    if out.exists():
        out.rmdir()
    build_bundle(generator, runs["reader"], out, ["int8", "fp16"], runs["multilingual"])
    if reference:
        write_reference_decoder(generator, out / "reference")

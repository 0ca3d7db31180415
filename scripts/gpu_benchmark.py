"""The body of gpu-benchmark.sh: minolab and PyTorch in turn, each trial in a process of its own."""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

NETWORKS = ["mlp:256x2", "mlp:1024x4", "resnet:64x6"]
CARD_BATCHES = [1024, 16384]
# A software adapter would take many minutes over one step of those.
SOFTWARE_BATCHES = [2, 8]
TOTAL_SECONDS = 465
BASELINE = Path(__file__).with_name("torch_baseline.py")


class Runner:
    """Runs commands that print JSON, within one deadline for them all."""

    def __init__(self) -> None:
        self.deadline = time.monotonic() + TOTAL_SECONDS

    def run(self, command: list[str], share: float = 1.0) -> Any:
        """The command's JSON, or a line that says why there is none.

        It may take `share` of the time that is left.
        """
        limit = (self.deadline - time.monotonic()) * share
        # PyTorch then numbers the cards as minolab does.
        environment = {**os.environ, "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
        try:
            done = subprocess.run(
                command, capture_output=True, text=True, timeout=limit, env=environment
            )
        except subprocess.TimeoutExpired:
            return f"not done in {limit:.0f} s"
        except OSError as cause:
            return f"cannot run {command[0]}: {cause.strerror}"
        if done.returncode != 0:
            return (done.stderr.strip().splitlines() or [f"exit status {done.returncode}"])[-1]
        return json.loads(done.stdout)


def checked_device(runner: Runner, minolab: str, wanted: str | None) -> Any:
    listing = runner.run([minolab, "devices", "--check", "--json"], 0.3)
    if isinstance(listing, str):
        sys.exit(f"The parity check failed: {listing}")
    adapters = [device for device in listing["devices"] if device["driver"] is not None]
    matching = [device for device in adapters if wanted in (None, device["device"])]
    if not matching:
        sys.exit(f"There is no adapter {wanted or 'at all'}; `minolab devices` says why.")
    return matching[0]


def speed(result: Any) -> float | None:
    return None if isinstance(result, str) else float(result["per_second"])


def print_table(rows: list[dict[str, Any]]) -> None:
    print("| Network | Batch | minolab | Eager | Compiled | × eager | × compiled | Launches |")
    print("|---|---|---|---|---|---|---|---|")
    for row in rows:
        ours, *theirs = speeds = [speed(row[name]) for name in ("minolab", "eager", "compiled")]
        cells = [row["arch"], f"{row['batch']:,}"]
        cells += [f"{value:,.{0 if value > 100 else 1}f}" if value else "-" for value in speeds]
        cells += [f"{ours / value:.3g}" if ours and value else "-" for value in theirs]
        cells.append(f"{row['minolab']['launches_per_step']:.0f}" if ours else "-")
        print(f"| {' | '.join(cells)} |")
    for row in rows:
        for name in ("minolab", "eager", "compiled"):
            if isinstance(row[name], str):
                print(f"{row['arch']} at {row['batch']:,}, {name}: {row[name]}")


def print_kernels(row: dict[str, Any]) -> None:
    totals: dict[str, float] = {}
    for launch in row["minolab"]["kernels"]:
        totals[launch["kernel"]] = totals.get(launch["kernel"], 0.0) + (launch["seconds"] or 0.0)
    print(f"\n{row['arch']} at {row['batch']:,}: µs a step, with each kernel run alone")
    for kernel, seconds in totals.items():
        print(f"  {kernel:<44}{seconds * 1e6:>12,.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minolab", required=True)
    parser.add_argument("--device", help="as `minolab devices` names it [default: the first]")
    parser.add_argument("--batch-size", type=lambda text: [int(n) for n in text.split(",")])
    parser.add_argument("--json", type=Path, help="also save every figure here")
    arguments = parser.parse_args()

    runner = Runner()
    device = checked_device(runner, arguments.minolab, arguments.device)
    software = device["kind"] == "software"
    print(f"{device['name']} ({device['driver']}) passes the parity check.")
    if software:
        print("It is a software adapter, set against PyTorch's CPU. These are no GPU's figures.")
    torch_device = "cpu" if software else device["device"].replace("gpu", "cuda")
    batches = arguments.batch_size or (SOFTWARE_BATCHES if software else CARD_BATCHES)
    rows: list[dict[str, Any]] = [
        {"arch": arch, "batch": batch} for arch in NETWORKS for batch in batches
    ]

    # Compiling is slow and varies most, so it goes last, and shares what time is left.
    for names in (["minolab", "eager"], ["compiled"]):
        for done, row in enumerate(rows):
            work = ["--arch", row["arch"], "--batch-size", str(row["batch"])]
            for name in names:
                print(f"{name}: {' '.join(work)}", file=sys.stderr)
                if name == "minolab":
                    bench = [arguments.minolab, "bench", "--json", "--only", "steps"]
                    found = runner.run([*bench, "--device", device["device"], *work], 0.2)
                    row[name] = found if isinstance(found, str) else found["results"][0]
                else:
                    torch = [sys.executable, str(BASELINE), "--json", "--seconds", "2", *work]
                    torch += ["--device", torch_device] + ["--compile"] * (name == "compiled")
                    row[name] = runner.run(torch, min(1.0, 1.5 / (len(rows) - done)))

    if arguments.json:
        arguments.json.write_text(json.dumps({"device": device, "rows": rows}, indent=2))
    versions = {row["eager"]["torch"] for row in rows if not isinstance(row["eager"], str)}
    print(f"\nSamples a second on 10×20, in 32-bit floats, beside {' '.join(versions)}:\n")
    print_table(rows)
    for row in rows:
        if speed(row["minolab"]):
            print_kernels(row)
    if not all(speed(row["minolab"]) and speed(row["eager"]) for row in rows):
        sys.exit("Some figures are missing; the lines under the table say why.")


if __name__ == "__main__":
    main()

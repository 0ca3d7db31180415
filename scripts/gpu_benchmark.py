"""The body of gpu-benchmark.sh. Each trial runs in a process of its own."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

NETWORKS = ["mlp:256x2", "mlp:1024x4", "resnet:64x6"]
CARD_BATCHES = [1024, 16384]
# A software adapter would take many minutes over one step of those.
SOFTWARE_BATCHES = [2, 8]
PLAYERS = ["mlp:1024x4", "resnet:32x4"]
# The backups of the run from nothing are this many seconds' worth. With its start and its reviews,
# a card should then be done in a minute.
CARD_TRAINING_SECONDS = 50
SOFTWARE_TRAINING_SECONDS = 5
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


def print_kernels(title: str, timing: dict[str, Any]) -> None:
    totals: dict[str, float] = {}
    for launch in timing["kernels"]:
        totals[launch["kernel"]] = totals.get(launch["kernel"], 0.0) + (launch["seconds"] or 0.0)
    print(f"\n{title}: µs a step, with each kernel run alone")
    for kernel, seconds in totals.items():
        print(f"  {kernel:<44}{seconds * 1e6:>12,.0f}")


def time_training(
    runner: Runner, arguments: argparse.Namespace, device: Any
) -> list[dict[str, Any]]:
    software = device["kind"] == "software"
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
    return rows


def print_training(rows: list[dict[str, Any]]) -> bool:
    """Returns whether every figure is there."""
    versions = {row["eager"]["torch"] for row in rows if not isinstance(row["eager"], str)}
    print(f"\nSamples a second on 10×20, in 32-bit floats, beside {' '.join(versions)}:\n")
    print_table(rows)
    for row in rows:
        if speed(row["minolab"]):
            print_kernels(f"{row['arch']} at {row['batch']:,}", row["minolab"])
    return all(speed(row["minolab"]) and speed(row["eager"]) for row in rows)


def train_from_nothing(runner: Runner, minolab: str, device: Any, rate: float) -> Any:
    """A whole run of `improve` at about `rate` backups a second, and its player's strength."""
    software = device["kind"] == "software"
    backups = int(rate * (SOFTWARE_TRAINING_SECONDS if software else CARD_TRAINING_SECONDS))
    with tempfile.TemporaryDirectory() as folder:
        improve = [minolab, "improve", "--json", "--height", "10", "--preset", "gpu"]
        improve += ["--backups", str(backups), "--reviews", "1", "--device", device["device"]]
        start = time.monotonic()
        trained = runner.run([*improve, "--out", folder], 0.4)
        seconds = time.monotonic() - start
        if isinstance(trained, str):
            return trained
        measure = [minolab, "eval", folder, "--json", "--device", "cpu", "--seed", "1000"]
        measured = runner.run([*measure, "--precision", "5%", "--seconds", "20"], 0.2)
    if isinstance(measured, str):
        return measured
    return {"backups": backups, "seconds": seconds, "result": measured["results"][0]}


def time_self_play(runner: Runner, minolab: str, device: Any) -> dict[str, Any]:
    """`improve` and `eval` on the device, and on all the CPU's cores."""
    found: dict[str, Any] = {}
    bench = [minolab, "bench", "--json", "--only", "backups,moves", "--arch", *PLAYERS]
    for side, name in (("device", device["device"]), ("cpu", "cpu")):
        print(f"minolab: backups and moves on {name}", file=sys.stderr)
        timed = runner.run([*bench, "--device", name], 0.2)
        found[side] = timed if isinstance(timed, str) else timed["results"]
    if not isinstance(found["device"], str):
        print("minolab: improve from nothing", file=sys.stderr)
        large = next(row for row in found["device"] if row["name"] == "backups, preset gpu")
        found["from_nothing"] = train_from_nothing(runner, minolab, device, large["per_second"])
    return found


def print_self_play(found: dict[str, Any], name: str) -> bool:
    """Returns whether every figure is there."""
    faults = [f"{part}: {why}" for part, why in found.items() if isinstance(why, str)]
    if not any(isinstance(found[side], str) for side in ("device", "cpu")):
        print("\nBackups of `improve` and moves of `eval` a second, on 10×10:\n")
        print(f"| Work | {name} | {found['cpu'][0]['threads']} CPU threads | × CPU | Launches |")
        print("|---|---|---|---|---|")
        for ours, theirs in zip(found["device"], found["cpu"], strict=True):
            speeds = [ours["per_second"], theirs["per_second"]]
            cells = [ours["name"], *(f"{value:,.0f}" for value in speeds)]
            cells += [f"{speeds[0] / speeds[1]:.3g}", f"{ours.get('launches_per_step', 0) or '-'}"]
            print(f"| {' | '.join(cells)} |")
        for ours in found["device"]:
            if ours["name"] == "backups, preset gpu":
                print_kernels(ours["name"], ours)
    if isinstance(run := found.get("from_nothing"), dict):
        lines, low, high = (
            "?" if value is None else f"{value:,.0f}"
            for value in (run["result"]["mean_lines"], *run["result"]["ci95"])
        )
        print(f"\nFrom nothing, {run['backups']:,} backups took {run['seconds']:.0f} s,", end=" ")
        print(f"and gave a player of {lines} lines ({low} to {high}).")
    for fault in faults:
        print(fault)
    return not faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minolab", required=True)
    parser.add_argument("--device", help="as `minolab devices` names it [default: the first]")
    parser.add_argument("--batch-size", type=lambda text: [int(n) for n in text.split(",")])
    parser.add_argument("--only", choices=["self-play", "train"])
    parser.add_argument("--json", type=Path, help="also save every figure here")
    arguments = parser.parse_args()

    runner = Runner()
    device = checked_device(runner, arguments.minolab, arguments.device)
    software = device["kind"] == "software"
    print(f"{device['name']} ({device['driver']}) passes the parity check.")
    if software:
        print("It is a software adapter, set against the CPU. These are no GPU's figures.")
    figures: dict[str, Any] = {"device": device}
    complete = True
    if arguments.only != "train":
        figures["self_play"] = time_self_play(runner, arguments.minolab, device)
        complete &= print_self_play(figures["self_play"], device["name"])
    if arguments.only != "self-play":
        figures["rows"] = time_training(runner, arguments, device)
        complete &= print_training(figures["rows"])
    if arguments.json:
        arguments.json.write_text(json.dumps(figures, indent=2))
    if not complete:
        sys.exit("Some figures are missing; the lines under the tables say why.")


if __name__ == "__main__":
    main()

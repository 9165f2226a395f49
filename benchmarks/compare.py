"""Time Ingot beside ONNX Runtime, OpenVINO and ncnn, print the table and draw the chart."""

import argparse
import json
import statistics
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import ingot
import numpy as np
from engines import OPENERS, Engine

Result = dict[str, Any]
FILES = ("model.onnx", "model.so")  # each with the files of weights beside it
FLOAT_ERROR = 5e-4
INT8_ERROR = 0.1  # one differently rounded activation spreads


def disagreement(ours: list[np.ndarray], theirs: list[np.ndarray]) -> float:
    """The largest error as a share of the largest value. Of a detector only the sorted scores are compared."""
    if theirs[0].shape[1:] == (4,):
        ours, theirs = (
            [np.sort(next(x for x in outputs if x.ndim == 1 and x.dtype.kind == "f"))] for outputs in (ours, theirs)
        )
    if [x.shape for x in ours] != [x.shape for x in theirs]:
        return float("inf")
    return max(float(np.abs(a - b).max() / np.abs(b).max()) if b.size else 0 for a, b in zip(ours, theirs, strict=True))


def measure(folder: Path, threads: int, rounds: int) -> Result:
    """The engines take turns, and each ratio is the median over the rounds, so that drift hits all alike."""
    names = [name for name in OPENERS if name != "ncnn" or (folder / "model.ncnn.bin").exists()]
    engines = {name: Engine(name, folder, threads) for name in names}
    turns = [{name: engine.milliseconds() for name, engine in engines.items()} for _ in range(rounds)]
    for engine in engines.values():
        engine.close()
    return {
        "model": folder.name,
        "threads": threads,
        "ms": {name: statistics.median(turn[name] for turn in turns) for name in names},
        "lead": {name: statistics.median(turn[name] / turn["Ingot"] for turn in turns) for name in names[1:]},
        "error": disagreement(engines["Ingot"].outputs, engines["ONNX Runtime"].outputs),
        "bytes": {name: sum(file.stat().st_size for file in folder.glob(f"{name}*")) for name in FILES},
        "kernels": Counter(layer["kernel"] for layer in ingot.inspect(folder / "model.so")["models"][0]["layers"]),
    }


def lead_of(result: Result) -> float:
    return float(min(result["lead"]["ONNX Runtime"], result["lead"]["OpenVINO"]))


def is_wrong(result: Result) -> bool:
    quantized = any(".int8" in kernel for kernel in result["kernels"])
    return not result["error"] <= (INT8_ERROR if quantized else FLOAT_ERROR)


def row_of(result: Result) -> str:
    times = [f"{result['ms'][name]:.1f}" if name in result["ms"] else "" for name in OPENERS]
    cells = [result["model"], str(result["threads"]), *times, f"{lead_of(result):.2f}", f"{result['error']:.0e}"]
    cells += [f"{result['bytes'][name] / 1e6:.1f}" for name in FILES]
    return f"| {' | '.join(cells)} |"


def draw(results: list[Result], path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    models = list(dict.fromkeys(result["model"] for result in results))
    counts = sorted({result["threads"] for result in results})
    figure = Figure(figsize=(7, 1.2 + 0.36 * len(models)), layout="constrained")
    axes, height = figure.subplots(), 0.8 / len(counts)
    for position, threads in enumerate(counts):
        own = [result for result in results if result["threads"] == threads]
        places = [models.index(result["model"]) + (position + 0.5) * height - 0.4 for result in own]
        bars = axes.barh(places, [lead_of(result) for result in own], height, label=f"threads: {threads}")
        axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(models)), models)
    axes.invert_yaxis()
    axes.set_xlabel("Ingot's speed, where the faster of ONNX Runtime and OpenVINO is 1")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "ingot"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def main() -> None:
    from models import RECIPES, export

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the models are kept")
    parser.add_argument("names", nargs="*", metavar="MODEL", help=f"default: {' '.join(RECIPES)}")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--chart", type=Path)
    options = parser.parse_args()

    folders = [options.folder / name for name in options.names or RECIPES]
    for folder in folders:
        if not (folder / "feeds.npz").exists():
            export(folder.name, folder)
        ingot.compile(folder / "model.onnx", folder / "model.so")

    header = ["Model", "Threads", *(f"{name}, ms" for name in OPENERS), "Lead", "Error", "Model, MB", "Library, MB"]
    print(f"| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    results = []
    for folder in folders:
        for threads in options.threads:
            results.append(measure(folder, threads, options.rounds))
            print(row_of(results[-1]), flush=True)
    (options.folder / "results.json").write_text(json.dumps({"version": 1, "results": results}, indent=2))
    if wrong := sorted({result["model"] for result in results if is_wrong(result)}):
        sys.exit(f"Ingot's answers differ from ONNX Runtime's on {', '.join(wrong)}")
    if options.chart:
        draw(results, options.chart)


if __name__ == "__main__":
    main()

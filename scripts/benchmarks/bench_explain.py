#!/usr/bin/env python3
"""Plant each cause of slowness, and check that `prune explain` finds it, and not in a control.

Also explains a model against itself, which must give no finding about a layer. With --record, the
timings are saved for the tests of the diagnosis.
"""

import argparse
import json
import os
import random
import signal
import struct
import subprocess
import sys
import tempfile
import time
import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bench_common import PRUNE

# Makes OpenBLAS slow on its first call, as a library that loads or compiles then would be.
SLOW_START = """
#include <dlfcn.h>
#include <unistd.h>
#define TYPES int, int, int, int, int, int, float, float*, int, float*, int, float, float*, int
extern "C" void cblas_sgemm(int o, int s, int t, int m, int n, int k, float x, float* a, int p,
                            float* b, int q, float y, float* c, int r) {
  static auto real = (usleep(300000), (void (*)(TYPES))dlsym(RTLD_NEXT, "cblas_sgemm"));
  real(o, s, t, m, n, k, x, a, p, b, q, y, c, r);
}
"""


def conv(name: str, outputs: int, height: int = 3, width: int = 3, group: int = 1) -> str:
    shape = f"kernel_h: {height} kernel_w: {width} pad_h: {height // 2} pad_w: {width // 2}"
    settings = f"num_output: {outputs} {shape} group: {group} bias_term: false"
    return f'name: "{name}" type: "Convolution" convolution_param {{ {settings} }}'


def net(channels: int, side: int, *layers: str) -> str:
    dims = " ".join(f"dim: {dim}" for dim in (1, channels, side, side))
    lines = [f'layer {{ {text} bottom: "v{i}" top: "v{i + 1}" }}' for i, text in enumerate(layers)]
    return "\n".join([f'input: "v0" input_shape {{ {dims} }}', *lines])


def caffemodel(name: str, dims: list[int], value: float) -> bytes:
    def varint(number: int) -> bytes:
        return (
            bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)
        )

    def message(number: int, body: bytes) -> bytes:
        return varint(number << 3 | 2) + varint(len(body)) + body

    shape = message(7, message(1, b"".join(map(varint, dims))))
    values = message(5, struct.pack("<f", value) * (dims[0] * dims[1] * dims[2] * dims[3]))
    return message(100, message(1, name.encode()) + message(7, shape + values))


def noise_png(side: int) -> bytes:
    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    rows = b"".join(b"\0" + random.randbytes(3 * side) for _ in range(side))
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        map(chunk, (header, b"IDAT" + zlib.compress(rows), b"IEND"))
    )


@dataclass(frozen=True)
class Run:
    baseline: str
    model: str
    flags: str = ""
    files: dict[str, bytes] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)
    interrupted: bool = False
    slow_start: bool = False

    def report(self) -> Any:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            texts = {"a.prototxt": self.baseline.encode(), "b.prototxt": self.model.encode()}
            for file, content in (texts | self.files).items():
                (folder / file).write_bytes(content)
            environment = os.environ | self.environment
            if self.slow_start:
                environment["LD_PRELOAD"] = str(folder / "slow.so")
                compiler = [
                    "g++",
                    "-shared",
                    "-fPIC",
                    "-xc++",
                    "-",
                    "-o",
                    environment["LD_PRELOAD"],
                ]
                subprocess.run(compiler, input=SLOW_START.encode(), check=True)
            flags = f"explain --baseline a.prototxt --model b.prototxt --forward-only {self.flags}"
            quiet = subprocess.DEVNULL
            process = subprocess.Popen(
                [PRUNE, *flags.split()], cwd=folder, env=environment, stdout=quiet, stderr=quiet
            )
            while self.interrupted and process.poll() is None:
                for action, seconds in ((signal.SIGSTOP, 0.01), (signal.SIGCONT, 0.04)):
                    process.send_signal(action)
                    time.sleep(seconds)
            return (
                json.loads((folder / "explain/report.json").read_text())
                if process.wait() == 0
                else None
            )


def cases() -> dict[str, tuple[Run, Run]]:
    """For each cause, the run that has it and the control."""
    wide = net(128, 56, conv("c", 128))
    pruned = Run(wide, net(64, 56, conv("c", 64)))
    gemm = replace(pruned, flags="--algorithm gemm")
    split = net(128, 56, conv("c_V", 32, 3, 1), conv("c_H", 32, 1, 3), conv("c", 128, 1, 1))
    small = Run(net(128, 4, conv("c", 128)), net(16, 4, conv("c", 16)))
    grouped = net(128, 56, conv("c", 128, group=2))
    image = net(3, 64, conv("a", 64), conv("b", 256))
    fed = Run(image, image, "--data . --preprocess p.yaml", {"p.yaml": b"resize: 64"})
    gpu = Run(wide, net(89, 56, conv("c", 111)), "--gpu-profile h100 --layout nhwc --batch 32")
    head = 'name: "n" type: "LRN"'
    steady = replace(pruned, flags="--iterations 100")

    def weights(value: float) -> Run:
        return replace(pruned, files={"b.caffemodel": caffemodel("c", [64, 64, 3, 3], value)})

    return {
        "algorithm-changed": (
            Run(grouped, net(62, 56, conv("c", 62, group=2))),
            Run(grouped, net(64, 56, conv("c", 64, group=2))),
        ),
        "workspace-limit": (replace(gpu, flags=gpu.flags + " --workspace-limit 8MiB"), gpu),
        "channel-padding": (Run(wide, net(49, 56, conv("c", 49))), pruned),
        "memory-bound": (Run(wide, net(128, 56, conv("c", 16)), "--algorithm gemm"), pruned),
        "extra-layers": (Run(wide, split, "--algorithm gemm"), gemm),
        "small-batch": (small, replace(small, flags="--batch 4096")),
        "unpruned-share": (
            Run(
                net(64, 56, head, conv("a", 256), conv("b", 64)),
                net(64, 56, head, conv("a", 16), conv("b", 64)),
            ),
            pruned,
        ),
        "input-bound": (
            replace(fed, files=fed.files | {"a.png": noise_png(1500)}),
            replace(fed, files=fed.files | {"a.png": noise_png(64)}),
        ),
        "warm-up": (replace(gemm, slow_start=True), gemm),
        "jitter": (replace(steady, interrupted=True), steady),
        "missing-simd": (replace(gemm, environment={"OPENBLAS_CORETYPE": "Nehalem"}), pruned),
        "denormals": (weights(1e-40), weights(1e-3)),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("causes", nargs="*", help="default: all")
    parser.add_argument("--record", type=Path, help="a file for the timings, one case a line")
    parser.add_argument("--selves", type=int, default=20)
    args = parser.parse_args()
    records, passed = [], True
    print("| Cause | Planted | Control |\n|---|---|---|")
    for cause, runs in cases().items():
        if args.causes and cause not in args.causes:
            continue
        reports = [run.report() for run in runs]
        if None in reports:
            excused = any("--gpu-profile" in run.flags for run in runs)
            print(f"| `{cause}` | {'cannot run here' if excused else 'FAILED'} | |")
            passed = passed and excused
            continue
        found = [any(f["cause"] == cause for f in report["findings"]) for report in reports]
        print(f"| `{cause}` |", *("found |" if one else "not found |" for one in found), flush=True)
        if cause == "denormals" and not any(found):
            print("| | (some processors take no longer over denormals) | |")
            continue
        if found != [True, False]:
            passed = False
            continue
        for planted, report in zip(found, reports, strict=True):
            timings = {
                key: {"format_version": report["format_version"]} | report[key]["time"]
                for key in ("original", "compressed")
            }
            for timing in timings.values() if cause != "jitter" else ():
                timing.update(iterations_ms=[], events=[])
            records.append({"cause": cause, "planted": planted} | timings)
    model = net(3, 56, conv("a", 41), conv("b", 64), conv("c", 22, 3, 1), conv("d", 128, 1, 1))
    selves = [Run(model, model).report() for _ in range(args.selves)]
    clean = sum(all(f["layer"] is None for f in report["findings"]) for report in selves)
    print(f"\nA model against itself: no layer finding in {clean} of {args.selves} runs.")
    if args.record:
        rounded = json.loads(
            json.dumps(records), parse_float=lambda text: float(f"{float(text):.4g}")
        )
        args.record.write_text(
            "".join(json.dumps(r, separators=(",", ":")) + "\n" for r in rounded)
        )
    return 0 if passed and clean >= 0.95 * args.selves else 1


if __name__ == "__main__":
    sys.exit(main())

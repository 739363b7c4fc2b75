"""Run clang-tidy on the files named, skipping those that passed before. scripts/lint calls this.

Nearly all of clang-tidy's time goes on library headers. So the sources of one target are checked
together, as one translation unit, and apart only where their private names clash.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from check_includes import reachable

ROOT = Path(__file__).resolve().parents[2]
PASSED = ROOT / "build" / "lint" / "passed"
TIDY = "clang-tidy-19"
MAX_BATCH = 32
FINDING = re.compile(r"^(\S.*?):\d+:\d+: (?:error|warning): .*\[([^\]]+)\]$", re.MULTILINE)


@dataclass(frozen=True)
class Source:
    path: Path
    flags: tuple[str, ...]
    reads: frozenset[Path]  # Itself, and the headers of ours that it includes.
    stamp: Path  # Exists once exactly this content has passed.


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def parsing_flags(command: str) -> tuple[str, ...]:
    """The flags that change what the source means, without GCC's precompiled header."""
    flags: list[str] = []
    words = iter(shlex.split(command))
    for word in words:
        if word == "-isystem":
            flags += [word, next(words)]
        elif word.startswith(("-D", "-I", "-std=", "-fopenmp")):
            flags.append(word)
    return tuple(flags)


def compile_commands() -> Iterator[tuple[Path, str]]:
    """Each source with its command, including those that CMake compiles in a batch."""
    for entry in json.loads((ROOT / "build" / "compile_commands.json").read_text()):
        file = Path(entry["file"])
        is_batch = file.parent.name == "Unity"
        for name in re.findall(r'#include "(.*)"', file.read_text()) if is_batch else [file]:
            yield Path(name).resolve(), entry["command"]


def read_sources() -> list[Source]:
    # Clang has no omp.h here, and GCC's uses an attribute that Clang lacks.
    gcc_headers = output_of("g++", "-print-file-name=include")
    extra = ("-w", "-idirafter", gcc_headers, "-D__malloc__(x)=__malloc__")
    settings = output_of(TIDY, "--version").splitlines()[0].encode()
    settings += (ROOT / ".clang-tidy").read_bytes() + Path(__file__).read_bytes()
    sources = []
    for path, command in compile_commands():
        if path.suffix != ".cpp" or path.is_relative_to(ROOT / "build"):
            continue
        names = reachable(ROOT, str(path.relative_to(ROOT)))
        files = (ROOT / name.replace(".pb.h", ".proto") for name in names)
        reads = frozenset(file for file in files if file.is_file())
        flags = parsing_flags(command) + extra
        digest = hashlib.sha256(settings + repr((path, flags)).encode())
        for file in sorted(reads):
            digest.update(file.read_bytes())
        sources.append(Source(path, flags, reads, PASSED / digest.hexdigest()))
    return sources


def check(batch: list[Source]) -> bool:
    """Prints the findings in sources that share their flags, and stamps those that have none."""
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as unit:
        unit.writelines(f'#include "{source.path}"  // NOLINT\n' for source in batch)
        unit.flush()
        command = [TIDY, "--quiet", f"--config-file={ROOT / '.clang-tidy'}", unit.name, "--"]
        result = subprocess.run([*command, *batch[0].flags], capture_output=True, text=True)
    findings = [(Path(file).resolve(), name) for file, name in FINDING.findall(result.stdout)]
    broken = {file for file, name in findings if name == "clang-diagnostic-error"}
    if broken and len(batch) > 1:
        apart = [source for source in batch if source.path in broken]
        if len(apart) in (0, len(batch)):
            apart = batch[::2]
        print("Apart, since they do not compile with the rest:", *(s.path.name for s in apart))
        return check(apart) & check([source for source in batch if source not in apart])

    flagged = {file for file, _ in findings}
    explained = bool(flagged) and flagged <= {file for source in batch for file in source.reads}
    if result.returncode != 0:
        print(result.stdout if explained else result.stdout + result.stderr, end="", flush=True)
    for source in batch:
        if result.returncode == 0 or (explained and not source.reads & flagged):
            source.stamp.touch()
    return result.returncode == 0


def main() -> int:
    wanted = {Path(name).resolve() for name in sys.argv[1:]}
    sources = read_sources()
    chosen = [source for source in sources if source.path in wanted]
    for source in sources:  # A header is checked through one source that includes it.
        if source.reads & wanted and source.reads & wanted.difference(*(s.reads for s in chosen)):
            chosen.append(source)

    groups: dict[tuple[str, ...], list[Source]] = {}
    for source in chosen:
        if not source.stamp.exists():
            groups.setdefault(source.flags, []).append(source)
    batches = [
        group[start : start + MAX_BATCH]
        for group in groups.values()
        for start in range(0, len(group), MAX_BATCH)
    ]
    print(f"clang-tidy: {sum(map(len, batches))} of {len(chosen)} sources to check", flush=True)
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(check, sorted(batches, key=len, reverse=True)))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())

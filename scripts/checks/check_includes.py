#!/usr/bin/env python3
"""Check that includes point only the allowed way, and that protobuf stays inside proto/.

Usage: check_includes.py [ROOT]
"""

import os
import re
import sys
from pathlib import Path

MAY_INCLUDE = {
    "runtime": {"runtime"},
    "proto": {"proto", "runtime"},
    "reconstruct": {"reconstruct"},
    "prune": {"prune", "proto", "reconstruct", "runtime"},
    "tests": {"tests", "prune", "proto", "reconstruct", "runtime"},
}
# A folder of prune/ may include only those in later rows, and the headers of plain values.
ROWS = [
    {"cli", "python"},
    {"commands"},
    {"report"},
    {"compress"},
    {"check", "outlines", "race"},
    {"rebuild", "finetune", "inputs"},
    {"plan"},
    {"survey", "explain"},
    {"methods"},
    {"evaluate", "latency"},
    {"calibrate", "measure"},
    {"surgery", "labels"},
    {"recipe", "context"},
]
ROW_OF = {folder: row for row, folders in enumerate(ROWS) for folder in folders}
# The public headers that declare functions, and the folders that define those.
DEFINED_IN = {"prune.h": "commands", "compress.h": "compress"}
KNOW_RANKS = {"calibrate", "context", "finetune"}
ASKS_OF_RANKS = re.compile(r"\bteam_?(\(\))?(->|\.\w+\()|\bTeam&")
SUFFIXES = {".h", ".cpp", ".cu", ".cuh"}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def includes(file: Path) -> list[tuple[int, str]]:
    """Each line that includes something, and what."""
    lines = enumerate(file.read_text(encoding="utf-8").splitlines(), 1)
    return [(number, found[1]) for number, line in lines if (found := INCLUDE.match(line))]


def reachable(root: Path, name: str) -> set[str]:
    """`name`, and all that it includes directly or through the headers under `root`."""
    seen, waiting = {name}, [name]
    while waiting:
        file = root / waiting.pop()
        if file.is_file():
            fresh = {target for _, target in includes(file)} - seen
            seen |= fresh
            waiting += fresh
    return seen


def is_protobuf(name: str) -> bool:
    return name.startswith("google/protobuf/") or name.endswith((".pb.h", "_pb.h"))


def row_fault(file: Path, target: Path) -> str | None:
    """The same within prune/, for paths below it."""
    own = file.parts[0] if len(file.parts) > 1 else DEFINED_IN.get(file.name)
    other = target.parts[0] if len(target.parts) > 1 else DEFINED_IN.get(target.name)
    if len(file.parts) == 1 and len(target.parts) > 1:
        return "a public header may include only public headers"
    if other is None or other == own:
        return None
    if own is None or ROW_OF.get(other, -1) <= ROW_OF.get(own, len(ROWS)):
        return f"prune/{file.parts[0]} may include only what is in the rows below it"
    return None


def fault(root: Path, file: Path, target: str) -> str | None:
    """Why `file` may not include `target`, if it may not."""
    folder, other = file.relative_to(root).parts[0], target.split("/")[0]
    if os.path.normpath(target) != target or other == ".." or (file.parent / target).is_file():
        # A system header may share its name with one of ours, as lmdb.h does.
        if "/" in target or f'"{target}"' in file.read_text(encoding="utf-8"):
            return "name it from the root of the repository"
    if other in MAY_INCLUDE and other not in MAY_INCLUDE[folder]:
        return f"{folder}/ may not include {other}/"
    if folder != "proto" and any(map(is_protobuf, reachable(root, target))):
        return "protobuf may not leave proto/"
    if file.is_relative_to(root / "proto/caffe") and target.startswith("proto/data/"):
        return "proto/caffe/ may not include proto/data/"
    if folder == other == "prune":
        return row_fault(file.relative_to(root / folder), Path(target).relative_to(folder))
    return None


def faults(root: Path) -> list[str]:
    return [
        f"{file.relative_to(root)}:{number}: {target}: {cause}"
        for folder in MAY_INCLUDE
        for file in sorted((root / folder).rglob("*"))
        if file.suffix in SUFFIXES
        for number, target in includes(file)
        if (cause := fault(root, file, target))
    ]


def rank_faults(root: Path) -> list[str]:
    return [
        f"{file.relative_to(root)}:{number}: only {', '.join(sorted(KNOW_RANKS))} may use the team"
        for file in sorted((root / "prune").glob("*/*"))
        if file.suffix in SUFFIXES and file.parent.name not in KNOW_RANKS
        for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), 1)
        if ASKS_OF_RANKS.search(line.partition("//")[0])
    ]


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[2]
    found = faults(root) + rank_faults(root)
    print("\n".join(found) or "All includes point the allowed way.")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())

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


def main() -> int:
    found = faults(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1])
    print("\n".join(found) or "All includes point the allowed way.")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())

"""Gives an unpacked wheel the notice of each library that is in it."""

import re
import shutil
import sys
from importlib import metadata
from pathlib import Path

# These are compiled in from their headers.
HEADER_ONLY = ("CLI/CLI.hpp", "nlohmann/json.hpp")


def debian_notices(pattern: str) -> list[Path]:
    """Of the package that has a file of this name, by dpkg's own lists."""
    for listing in Path("/var/lib/dpkg/info").glob("*.list"):
        if re.search(f"/{pattern}$", listing.read_text(errors="replace"), re.MULTILINE):
            return [Path("/usr/share/doc", re.split("[:]|[.]list$", listing.name)[0], "copyright")]
    return []


def add_notices(wheel: Path, own: set[str]) -> None:
    """`own` are the libraries that this project wrote."""
    (folder,) = (one / "licenses" for one in wheel.glob("*.dist-info"))
    folder.mkdir(exist_ok=True)
    # auditwheel puts a checksum in each name.
    bundled = {re.sub(r"-[0-9a-f]{8}\.", ".", file.name) for file in wheel.glob("*.libs/*")}
    for name in sorted(bundled - own | set(HEADER_ONLY)):
        found = debian_notices(re.escape(name))
        text = "\n".join(file.read_text(errors="replace") for file in found if file.exists())
        if text:
            (folder / f"{Path(name).name}.txt").write_text(text)
        else:
            print(
                f"No notice was found for {name}: add it before you share this wheel.",
                file=sys.stderr,
            )
        # Debian's notices point to these for their full texts.
        for common in re.findall(r"/usr/share/common-licenses/[\w.-]*\w", text):
            if Path(common).exists():
                shutil.copy(common, folder)
    for file in metadata.files("pybind11") or ():
        if file.name == "LICENSE":
            (folder / "pybind11.txt").write_text(file.read_text())

"""What pip builds with: scikit-build-core, and then auditwheel, so that every wheel carries its
libraries under names of its own, which cannot clash with those of torch or numpy."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from headers import fetch_headers
from notices import add_notices
from scikit_build_core import build
from scikit_build_core.build import build_sdist, get_requires_for_build_sdist

__all__ = [
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
]


JBIG = "libjbig.so.0"


def run(*command: object, **environment: str) -> None:
    subprocess.run(list(map(str, command)), check=True, env=os.environ | environment)


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:
    """pip asks this first, so what the system lacks is named before anything long begins."""
    if subprocess.run(["bash", "scripts/build", "--prepare"], check=False).returncode != 0:
        sys.exit(1)
    # For its headers.
    return [*build.get_requires_for_build_wheel(config_settings), "openvino==2026.5.1"]


def build_wheel(
    wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None
) -> str:
    fetch_headers()
    # conda-forge's libraries need their environment's C++ library, so they stay where they are.
    if (
        Path(sys.base_prefix, "conda-meta").is_dir()
        and Path(sys.base_prefix, "include/onnx").is_dir()
    ):
        return str(build.build_wheel(wheel_directory, config_settings, metadata_directory))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        bare = folder / build.build_wheel(name, config_settings, metadata_directory)
        stand_in = ["scripts/packaging/no_jbig.c", f"-Wl,-soname,{JBIG}", "-o", folder / JBIG]
        run(os.environ.get("CC", "cc"), "-shared", "-fPIC", *stand_in)
        libraries = os.pathsep.join(filter(None, [name, os.environ.get("LD_LIBRARY_PATH")]))
        repair = [sys.executable, "-m", "auditwheel", "repair", "-w", folder / "repaired", bare]
        # It would ask any package manager on the path where each library came from.
        (folder / "patchelf").symlink_to(shutil.which("patchelf") or "")
        run(*repair, LD_LIBRARY_PATH=libraries, PATH=name)
        (wheel,) = (folder / "repaired").iterdir()
        run(sys.executable, "-m", "wheel", "unpack", "-d", folder / "unpacked", wheel)
        wheel.unlink()
        (unpacked,) = (folder / "unpacked").iterdir()
        add_notices(unpacked, own={JBIG})
        run(sys.executable, "-m", "wheel", "pack", "-d", wheel.parent, unpacked)
        (wheel,) = wheel.parent.iterdir()
        shutil.copy(wheel, wheel_directory)
        return wheel.name

"""Puts the runtimes' C headers in build/headers, with no help from the system's package manager."""

import hashlib
import io
import shutil
import sys
import tarfile
import urllib.request
from importlib import metadata
from pathlib import Path

FOLDER = Path("build/headers")
# ONNX Runtime's wheels have no headers, and Debian 13's package has.
PACKAGE = "pool/main/o/onnxruntime/libonnxruntime-dev_1.21.0+dfsg-1_amd64.deb"
SHA256 = "14f7d959d5deacbcf1504830d4189f91fc67382b399ed9ae9d3aa9c4050ced08"


def files_of(package: bytes) -> tarfile.TarFile:
    """A Debian package is an `ar` archive, whose members each follow a header of 60 bytes."""
    start = package.index(b"data.tar.xz")
    size = int(package[start + 48 : start + 58])
    return tarfile.open(fileobj=io.BytesIO(package[start + 60 :][:size]))


def fetch_onnx_runtimes() -> None:
    with urllib.request.urlopen(f"http://deb.debian.org/debian/{PACKAGE}", timeout=60) as reply:
        package = reply.read()
    if hashlib.sha256(package).hexdigest() != SHA256:
        raise OSError("its checksum is wrong")
    with files_of(package) as files:
        for member in files:
            name = Path(member.name)
            if name.parent.name == "onnxruntime" and (file := files.extractfile(member)):
                (FOLDER / "onnxruntime").mkdir(parents=True, exist_ok=True)
                (FOLDER / "onnxruntime" / name.name).write_bytes(file.read())


def fetch_headers() -> None:
    wheel = metadata.distribution("openvino")
    source = Path(str(wheel.locate_file("openvino/include/openvino/c")))
    shutil.copytree(source, FOLDER / "openvino/c", dirs_exist_ok=True)
    if (FOLDER / "onnxruntime").is_dir() or Path("/usr/include/onnxruntime").is_dir():
        return
    try:
        fetch_onnx_runtimes()
    except OSError as error:
        sys.exit(
            f"ONNX Runtime's C headers could not be fetched ({error}). "
            "Put them in /usr/include/onnxruntime, or in build/headers/onnxruntime of a checkout."
        )

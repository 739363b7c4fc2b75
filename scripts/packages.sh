# Sourced by the other scripts.

LIBRARY_PACKAGES=(libopenblas-openmp-dev liblapacke-dev libdnnl-dev ocl-icd-opencl-dev libhwy-dev
  libprotobuf-dev libonnx-dev libyaml-cpp-dev nlohmann-json3-dev libjpeg62-turbo-dev libpng-dev
  libwebp-dev libtiff-dev liblmdb-dev zlib1g-dev libcli11-dev libfmt-dev)
TEST_PACKAGES=(libgtest-dev libgmock-dev librapidcheck-dev)

# These cap their memory or start Open MPI, which neither ASan nor an emulator allows.
UNUSUAL_TESTS='Limits.*:Finetune.*Rank*:Mishaps.*'
# These take minutes under either.
WHOLE_RUN_TESTS='CommandLine.*:Compress.*:Finetune.*:Latency.*:Library.*:OtherNetworks.*:Outlined.*:Outputs.*:Released.*:Resuming.*:Targets.*'

# Installs those of the named Debian packages that are missing. With PRUNE_NEVER_INSTALL set, as it
# is under pip, it only names them and fails. A conda environment has its own packages.
need_packages() {
  [[ -z ${CONDA_PREFIX:-} || ! -d $CONDA_PREFIX/include/onnx ]] || return 0
  if ! command -v dpkg-query >/dev/null; then
    echo "This system has no apt. Going on as if it had the equivalents of: $*" >&2
    return
  fi
  local installed package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  installed=$(dpkg-query -W -f '${Package} ${db:Status-Status}\n' "$@" 2>/dev/null || true)
  for package; do
    [[ $'\n'$installed == *$'\n'"$package installed"* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if [[ -n ${PRUNE_NEVER_INSTALL:-} ]]; then
    echo "Building prune needs more packages. Run: sudo apt-get install ${missing[*]}" >&2
    return 1
  fi
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "There is no sudo. As root, run: apt-get install ${missing[*]}" >&2
      return 1
    fi
    apt=(sudo "${apt[@]}")
  fi
  echo "Installing ${missing[*]}" >&2
  apt=(flock --close "${BASH_SOURCE[0]}" "${apt[@]}") # Two scripts may be installing at once.
  "${apt[@]}" update >&2
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2
}

# Makes the Python environment $1 with the packages $2..., unless it has them already.
need_venv() {
  local venv=$1 wanted="$PWD ${*:2}"
  [[ $(cat "$venv/ready" 2>/dev/null) != "$wanted" ]] || return 0
  need_packages python3-venv
  python3 -m venv --clear "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile "${@:2}"
  echo "$wanted" >"$venv/ready"
}

# Puts ONNX Runtime's C headers in build/headers. Debian 12 does not package them, so they are taken
# out of Debian 13's package, through a list of packages of our own: the system's stays as it is.
fetch_onnx_runtime_headers() {
  local work=$PWD/build/headers/apt mirror
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Codename: bookworm' | head -n 1)
  local apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o APT::Sandbox::User=root)
  mkdir -p "$work/lists/partial" &&
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] ${mirror:-http://deb.debian.org/debian} trixie main" >"$work/sources.list" &&
    "${apt[@]}" update &&
    (cd "$work" && "${apt[@]}" download libonnxruntime-dev && dpkg -x libonnxruntime-dev_*.deb . &&
      mv usr/include/onnxruntime ..) &&
    rm -rf "$work"
}

# Puts OpenVINO's C headers in build/headers. Debian does not package them, and its makers' wheel has them.
fetch_openvino_headers() {
  local work=$PWD/build/headers/pip
  need_packages python3-venv &&
    python3 -m venv --clear "$work" &&
    "$work/bin/pip" install --quiet --disable-pip-version-check --no-deps --no-compile --target "$work/wheel" openvino==2026.5.1 &&
    mkdir -p build/headers/openvino &&
    mv "$work/wheel/openvino/include/openvino/c" build/headers/openvino &&
    rm -rf "$work"
}

# Builds the targets $3... with the build type $1 in the folder $2. Each is one translation unit,
# which is quickest to compile, and shows any clash of private names that a batch could meet.
build_with_clang() {
  scripts/build prune_generated_headers
  export ASAN_OPTIONS=allow_addr2line=1 UBSAN_OPTIONS=allow_addr2line=1:print_stacktrace=1
  need_packages clang-19 libclang-rt-19-dev libomp-19-dev mold
  cmake -S . -B "$2" -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER=clang++-19 "-DCMAKE_BUILD_TYPE=$1" \
    -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=mold -DPRUNE_CUDA=OFF -DPRUNE_PYTHON=OFF -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0
  cmake --build "$2" --parallel "$(nproc)" --target "${@:3}"
}

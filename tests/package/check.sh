#!/usr/bin/env bash
# Installs the build in $1, moves the installation, and uses it as a stranger would.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cmake --install "$1" --component prune --prefix "$work/first" >/dev/null
prefix="$work/moved here"
mv "$work/first" "$prefix"
mkdir "$work/empty"
cd "$work/empty"
export PATH="$prefix/bin:$PATH"

cmake -S "$here" -B ../consumer -G Ninja "-DCMAKE_PREFIX_PATH=$prefix" >/dev/null
cmake --build ../consumer
../consumer/compress_example
prune info --model smaller/pruned.prototxt | grep conv5_3
grep -F 'pad\-channels' "$prefix/share/man/man1/prune.1"

source "$prefix/share/bash-completion/completions/prune"
completes() {
  local expected=$1
  COMP_WORDS=(prune "${@:2}") COMP_CWORD=$(($# - 1))
  set +eu
  _prune prune
  set -eu
  [[ ${COMPREPLY[*]} == "$expected" ]] || { echo "'${*:2}' completes to '${COMPREPLY[*]}'" >&2; exit 1; }
}
completes convert conv
completes --whole-only time --who
completes fast2x.yaml --recipe fast2

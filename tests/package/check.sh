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
../consumer/released_program
prune info --model smaller/pruned.prototxt | grep conv5_3

# The docs' example gives the command's model. An IDX file is 16 bytes, and then 28x28 images.
given=$prefix/share/prune/recipes/example
gzip -dc "$given/calibrate-images-idx3-ubyte.gz" >all
head -c $((16 + 50 * 784)) all | tail -c +17 >pixels
(printf '\0\0\10\3\0\0\0\62\0\0\0\34\0\0\0\34' && cat pixels) >images-idx3-ubyte
prune convert --model "$given/vgg16.prototxt" --out net.onnx
../consumer/example net.onnx pixels small.onnx
prune --recipe prune2x.yaml --model net.onnx --data images-idx3-ubyte --set timing=false --set 'preprocess={std: 256}' >/dev/null
cmp small.onnx out/pruned.onnx
[[ $(<"$here/../../docs/library.md") == *"$(sed 's/^./    &/' "$here/example.cpp")"* ]]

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

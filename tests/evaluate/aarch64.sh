#!/usr/bin/env bash
# Compiles for 64-bit Arm the files whose code depends on the processor, or else the given files. It
# uses the headers of the libraries for this machine, and links nothing.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# shellcheck source=tools/environments.sh
source "$root/tools/environments.sh"

compiler=$(environment aarch64)/bin/aarch64-conda-linux-gnu-g++
libraries=$(environment libraries)
cd "$root"
./dev bazel build //proto:enums
(($#)) || set -- server/standards/{block,tally}.cc server/replay/{sandbox,gpu_sandbox}.cc \
  common/{channel,ledger,shared_memory}.cc
for file in "$@"; do
  echo "$file"
  "$compiler" -std=c++23 -O2 -DNDEBUG -Wall -Wextra -Wno-missing-field-initializers -iquote . \
    -iquote bazel-bin -idirafter "$libraries/include" -c "$file" -o /dev/null
done

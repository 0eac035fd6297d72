#!/usr/bin/env bash
# Installs opjudge beside PyTorch 2.8 in both ways, and judges a training there with a server on
# 2.14 and with its own. pip builds the last commit.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# shellcheck source=tools/environments.sh
source "$root/tools/environments.sh"

older=$(environment older_torch)
scratch=$(mktemp -d)
server=
trap '[[ -z $server ]] || kill "$server"; rm -rf "$scratch"' EXIT
cd "$scratch"

# Usage: install NAME PREFIX ARG... Makes an environment that sees the PyTorch in PREFIX.
install() {
  "$2/bin/python" -m venv --system-site-packages --without-pip "$1"
  "$1/bin/python" -m pip install --quiet --no-index "${@:3}"
}

# Usage: train NAME FLAG... Only the two calls of the planted GELU may fail.
train() {
  echo "== $*"
  env -i "$1/bin/opjudge" run --json verdicts.jsonl "${@:2}" -- \
    "$1/bin/python" "$root/tests/programs/faulty_training.py" 2>&1 | tee output || true
  grep -q '^FAIL  aten::gelu ' output || die "the planted fault was not found"
  grep -q ' passed, 2 failed, 0 skipped$' output || die "other calls did not pass"
  rm verdicts.jsonl
}

newer_wheel=$("$root/dev" package --out dist)
older_wheel=$("$root/dev" package --out dist --python "$older/bin/python")
install newer "$(environment libraries)" "$newer_wheel"
install misfit "$older" "$newer_wheel"
install carried "$older" "$older_wheel"
install in_place "$older" --no-build-isolation "git+file://$root"

newer/bin/opjudge certs init tls
env -i newer/bin/opjudge serve --listen localhost:0 --tls tls --workers 1 2>log &
server=$!
until address=$(sed -n 's/.*listening on //p' log) && [[ -n $address ]]; do
  kill -0 "$server" || die "the server did not start: $(<log)"
  sleep 0.2
done

train carried --server "$address" --tls tls
train in_place --server "$address" --tls tls
train in_place

echo "== misfit"
misfit/bin/python -c 'import opjudge' 2>output || true
grep 'needs PyTorch 2.14.1, but .* has 2.8.0;' output || die "the wrong PyTorch was not named"

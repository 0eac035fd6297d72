#!/usr/bin/env bash
"$1" | diff - docs/bench-function-list.md || {
  echo "run: ./dev bazel run //server/bench_functions:print_page > docs/bench-function-list.md"
  exit 1
}

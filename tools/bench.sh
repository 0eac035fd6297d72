# shellcheck shell=bash disable=SC2154
# Runs the benchmarks of docs/performance.md. Needs $root and the functions of ./dev.

# Usage: bench [NAME [ARG...]]
bench() {
  local scripts=$root/tests/bench
  build //cli:wire_bench //tests/bench:kernel_bench //tests/bench:cpp_bench
  activate
  unset OPJUDGE_SERVER
  case ${1:-} in
    "")
      python "$scripts/compare.py"
      python "$scripts/compare.py" t5 vit --steps 6
      for name in overhead commands cpp kernel wire sizing; do (bench "$name"); done
      ;;
    steps) python "$scripts/compare.py" "${@:2}" ;;
    overhead | commands) python "$scripts/$1.py" "${@:2}" ;;
    cpp)
      # The library finds the command from its own place in the package.
      LD_PRELOAD=$root/bazel-bin/stage/opjudge/lib/libopjudge.so "$root/bazel-bin/tests/bench/cpp_bench"
      ;;
    kernel) "$root/bazel-bin/tests/bench/kernel_bench" "${@:2}" ;;
    sizing)
      build //tests/bench:sink_bench
      OPJUDGE_POSTGRES=$(environment postgres) python "$scripts/sizing.py" \
        "$root/bazel-bin/tests/bench/sink_bench"
      ;;
    wire) cd "$root/bazel-bin" && cli/wire_bench ;;
    *) die "there is no benchmark '$1'; see ./dev --help" ;;
  esac
}

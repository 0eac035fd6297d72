# shellcheck shell=bash disable=SC2154
# Runs tests under sanitizers, and fuzzers. Needs $root, $cache and the functions of ./dev.

set_sanitizer_options() {
  # The prebuilt Protobuf does not undo the marks that its instrumented headers put on memory.
  export ASAN_OPTIONS=allow_user_poisoning=0:detect_container_overflow=0
  export UBSAN_OPTIONS=print_stacktrace=1
}

# Runs end-to-end tests with sanitized programs. Capture stays as it is, since Python loads it.
sanitize_end_to_end() {
  prepare_end_to_end
  bazel build --config=asan //cli:opjudge //server/replay:opjudge-worker
  local folder=$root/bazel-asan-bin/end-to-end status=0
  rm -rf "$folder"
  cp -RL --no-preserve=mode "$root/bazel-bin/stage" "$folder"
  install "$root"/bazel-asan-bin/{cli/opjudge,server/replay/opjudge-worker} "$folder/opjudge/bin"
  # Tests swallow standard error. A worker can open no file, so its report is in the server's log.
  echo "log_path=$folder/report" >"$folder/opjudge.options"
  ASAN_OPTIONS+=:include_if_exists=$folder/%b.options
  UBSAN_OPTIONS+=:include_if_exists=$folder/%b.options
  activate "$folder"
  python -m pytest "$@" || status=$?
  if compgen -G "$folder/report.*" >/dev/null; then
    cat "$folder"/report.* >&2
    status=1
  fi
  return "$status"
}

# Usage: sanitize [asan|ubsan|tsan] [TARGET... | PYTEST_ARG...]
sanitize() {
  local usage="usage: ./dev sanitize [asan|ubsan|tsan] [//TARGET... | tests/FILE...]"
  cd "$root" || return
  set_sanitizer_options
  case ${1:-} in
    "")
      bazel test --config=tsan //...
      bazel test --config=asan --build_tests_only //...
      ;;
    asan | ubsan)
      shift
      if [[ ${1:-//} == //* ]]; then
        bazel test --config=asan --build_tests_only --keep_going -- "${@:-//...}"
      else
        sanitize_end_to_end "$@"
      fi
      ;;
    tsan)
      shift
      bazel test --config=tsan -- "${@:-//...}"
      ;;
    *) die "$usage" ;;
  esac
}

# Prints the path of a Clang that uses the headers, libraries and linker of the project's GCC.
fuzzing_compiler() {
  local tools libraries target compiler
  tools=$(environment lint)
  libraries=$(environment libraries)
  target=$(uname -m)-conda-linux-gnu
  compiler=$cache/fuzz/${tools##*/}-${libraries##*/}/clang
  mkdir -p "${compiler%/*}"
  printf '#!/usr/bin/env bash\nexec %s "$@"\n' "$(printf '%q ' "$tools/bin/clang-22" \
    "--target=$target" "--sysroot=$libraries/$target/sysroot" "--gcc-toolchain=$libraries" \
    "-B$libraries/$target/bin" -Qunused-arguments)" >"$compiler.$$"
  chmod +x "$compiler.$$"
  mv "$compiler.$$" "$compiler"
  echo "$compiler"
}

# Usage: fuzz [SECONDS [TARGET...]]. What a fuzzer has learnt is kept for the next time.
fuzz() {
  local seconds=${1:-60} compiler subjects subject folder
  [[ $seconds =~ ^[1-9][0-9]*$ ]] || die "usage: ./dev fuzz [SECONDS [//TARGET...]]"
  shift || true
  cd "$root" || return
  set_sanitizer_options
  compiler=$(fuzzing_compiler)
  subjects=$(bazel query "attr(tags, '\\bfuzzer\\b', set(${*:-//...}))")
  [[ -n $subjects ]] || die "none of these targets is a fuzzer; name one with the tag \"fuzzer\""
  for subject in $subjects; do
    bazel build --config=fuzz "--repo_env=CC=$compiler" "--//tools/fuzz:subject=$subject" \
      //tools/fuzz:fuzzer
    folder=$cache/fuzz/${subject##*:}
    mkdir -p "$folder/corpus"
    echo "fuzz: $subject" >&2
    bazel-fuzz-bin/tools/fuzz/fuzzer "-max_total_time=$seconds" -timeout=30 -verbosity=0 \
      -print_funcs=0 -print_final_stats=1 "-artifact_prefix=$folder/" "$folder/corpus"
  done
}

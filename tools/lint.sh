# shellcheck shell=bash disable=SC2154
# Checks the format and style of all code that git does not ignore. Needs $root, `environment`,
# `bazel` and `die` from ./dev.

# Runs the command on the files that match the git patterns before `--`, if there are any.
on_files() {
  local patterns=() files=() file
  while [[ $1 != -- ]]; do
    patterns+=("$1")
    shift
  done
  while IFS= read -r -d '' file; do
    if [[ -f $file ]]; then files+=("$file"); fi
  done < <(git ls-files -z --cached --others --exclude-standard -- "${patterns[@]}")
  ((${#files[@]} == 0)) || "${@:2}" "${files[@]}"
}

# Runs one check. A failure is noted in `failed`, so that one run shows all that is wrong.
check() {
  echo "lint: $1" >&2
  "${@:2}" || failed+=("$1")
}

# Usage: lint [--fix] [TARGET...]. Bazel's target patterns narrow clang-tidy alone.
lint() {
  local fix=false
  if [[ ${1:-} == --fix ]]; then
    fix=true
    shift
  fi
  [[ ${1:-} != -* ]] || die "usage: ./dev lint [--fix] [TARGET...]"
  cd "$root" || return
  git rev-parse --git-dir >/dev/null || die "lint asks git for the files; run it in a clone"

  local tools libraries failed=()
  tools=$(environment lint)/bin
  libraries=$(environment libraries)

  local cpp=('*.cc' '*.cu' '*.h' -- "$tools/clang-format")
  # The rules that these warnings would have us load are built into Bazel 7.
  local native=-native-cc-binary,-native-cc-common,-native-cc-info,-native-cc-library
  native+=,-native-cc-test,-native-cc-toolchain,-native-cc-toolchain-suite,-native-py,-native-sh-test
  local starlark=('*.bzl' ':(glob)**/BUILD' ':(glob)**/WORKSPACE' -- "$tools/buildifier"
    "--warnings=$native")
  local buf=(--config tools/buf.yaml --disable-symlinks)
  local python=('*.py' '*.pyi' -- "$tools/ruff")

  if $fix; then
    # What these cannot mend, the checks below report.
    on_files "${cpp[@]}" -i || true
    on_files "${starlark[@]}" --lint=fix || true
    "$tools/buf" format "${buf[@]}" --write || true
    on_files "${python[@]}" check --fix-only --quiet || true
    on_files "${python[@]}" format --quiet || true
  fi

  check clang-format on_files "${cpp[@]}" --dry-run --Werror
  check buildifier on_files "${starlark[@]}" --mode=check --lint=warn
  check "buf format" "$tools/buf" format "${buf[@]}" --diff --exit-code
  check "buf lint" "$tools/buf" lint "${buf[@]}"
  check "ruff format" on_files "${python[@]}" format --diff --quiet
  check "ruff check" on_files "${python[@]}" check --quiet
  check shellcheck on_files '*.sh' dev .ci/run -- "$tools/shellcheck" --external-sources
  check mypy on_files 'cli/*.py' 'client/python/*.py' 'client/python/*.pyi' 'examples/*.py' \
    'msprobe/*.py' tests/programs/typed.py 'tools/package/*.py' -- \
    "$tools/mypy" --no-error-summary --python-executable "$libraries/bin/python"
  check clang-tidy bazel build --keep_going --show_result=0 --output_groups=clang_tidy \
    --aspects=//tools/clang_tidy:aspect.bzl%clang_tidy \
    "--aspects_parameters=program=$tools/clang-tidy" -- "${@:-//...}"

  ((${#failed[@]} == 0)) || {
    printf 'lint: %s failed\n' "${failed[@]}" >&2
    return 1
  }
}

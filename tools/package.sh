# shellcheck shell=bash disable=SC2154
# Builds a wheel, and prints its path. Needs $root, `environment`, `bazel`, `die` and
# `has_cuda_library` from ./dev.

# Usage: package [--python PATH] [--out FOLDER]
package() {
  local out=$root/dist flags=() torch
  while (($#)); do
    case $#:$1 in
      1:*) die "usage: ./dev package [--python PATH] [--out FOLDER]" ;;
      *:--out) out=$(realpath -m -- "$2") ;;
      *:--python)
        command -v "$2" >/dev/null || die "cannot run $2; give --python the path of a Python"
        torch=$("$2" "$root/tools/package/describe_torch.py") || exit 2
        # Warnings about that PyTorch's headers would fill the screen.
        flags=("--repo_env=OPJUDGE_OTHER_TORCH=${torch##*$'\n'}" '--output_filter=^$')
        ;;
      *) die "usage: ./dev package [--python PATH] [--out FOLDER]" ;;
    esac
    shift 2
  done

  local libraries tools listing files
  libraries=$(environment libraries)
  tools=$(environment package)
  cd "$root" || return
  local targets=(//:stage)
  if has_cuda_library; then
    environment cuda >/dev/null
    targets+=(//:stage_cuda)
  fi
  bazel build --show_result=0 "${flags[@]}" "${targets[@]}" >&2
  # The stage's folder also holds what earlier builds have left there.
  listing=$(bazel cquery --ui_event_filters=-info --noshow_progress "${flags[@]}" --output=files \
    "set(${targets[*]})")
  mapfile -t files <<<"$listing"
  "$tools/bin/python" -Es tools/package/assemble.py "$libraries" "$out" "${files[@]}"
}

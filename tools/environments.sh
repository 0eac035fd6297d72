# shellcheck shell=bash disable=SC2154
# Creates the conda-forge environments of third_party/conda on first use. Needs $root.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/opjudge
micromamba_package="micromamba-2.9.0-0.tar.bz2"

die() {
  echo "dev: $*" >&2
  exit 2
}

# Prints the address under which the user's conda settings look for channels.
channel_alias() {
  local alias=${MAMBA_CHANNEL_ALIAS:-${CONDA_CHANNEL_ALIAS:-}} settings
  local pattern="s/^channel_alias:[[:space:]]*[\"']?([^\"'[:space:]]+).*/\1/p"
  for settings in "${MAMBARC:-}" "${CONDARC:-}" ~/.mambarc ~/.condarc ~/.conda/.condarc \
    ~/.config/conda/.condarc /etc/conda/.condarc /etc/conda/condarc; do
    if [[ -z $alias && -f $settings ]]; then alias=$(sed -nE "$pattern" "$settings"); fi
  done
  if [[ -z $alias ]] && command -v conda >/dev/null; then
    alias=$(conda config --show channel_alias | sed -nE "$pattern")
  fi
  echo "${alias%/}"
}

# Prints the path of a micromamba: the user's own, or else the pinned package.
find_micromamba() {
  command -v micromamba && return
  local home=$cache/${micromamba_package%.tar.bz2}
  if [[ ! -x $home/bin/micromamba ]]; then
    local platform hash alias download
    case $(uname -m) in
      x86_64) platform="linux-64" hash=8761c382127e6363bd9e0a2451aa3ef90d071a79133f736e2f759a3bf13040dd ;;
      aarch64) platform="linux-aarch64" hash=e705ffeed90ce0659eb546e4b1e1028c9eaf0bc9cc854867b19ac5ce0ba5852f ;;
      *) die "conda-forge has no toolchain for $(uname -m) that opjudge can use" ;;
    esac
    alias=$(channel_alias)
    [[ -n $alias ]] || die "your conda settings do not say where conda-forge is; set" \
      "channel_alias in ~/.condarc (or CONDA_CHANNEL_ALIAS), or put micromamba on PATH"
    download=$(mktemp -d "$cache/download.XXXXXX")
    curl -fsSL --retry 3 -o "$download/package" "$alias/conda-forge/$platform/$micromamba_package" ||
      die "cannot download $micromamba_package; check the network and conda's channel_alias"
    sha256sum --check --status <<<"$hash  $download/package" ||
      die "$micromamba_package does not have the pinned hash; check conda's channel_alias"
    tar -xjf "$download/package" -C "$download" bin/micromamba || die "cannot unpack micromamba"
    rm "$download/package"
    mv -T "$download" "$home"
  fi
  echo "$home/bin/micromamba"
}

[[ ${OPJUDGE_TORCH:-cpu} =~ ^(cpu|cuda)$ ]] || die "OPJUDGE_TORCH is not known; set it to cpu or cuda"

# Prints third_party/conda/NAME.yml, with the build of PyTorch that OPJUDGE_TORCH chooses, and
# the packages of this processor.
packages_of() {
  local edit=
  [[ ${OPJUDGE_TORCH:-} != cuda ]] || edit='s/=cpu_mkl\*$/=cuda*_mkl*/'
  [[ $(uname -m) != aarch64 ]] || edit+=$'\ns/_linux-64=/_linux-aarch64=/\ns/_mkl\\*$/_generic*/'
  sed "$edit" "$root/third_party/conda/$1.yml"
}

# Prints the prefix of the environment that third_party/conda/NAME.yml describes. The prefix holds
# the file's hash, so a changed file gets a new environment and no stale build results.
prefix_of() {
  echo "$cache/envs/$1-$(packages_of "$1" | sha256sum | cut -c1-10)"
}

# The same, once that environment is installed.
environment() {
  local prefix
  prefix=$(prefix_of "$1")
  if [[ ! -e $prefix/.complete ]]; then
    [[ $cache != *[[:space:]]* ]] ||
      die "the toolchain cannot live in $cache; set XDG_CACHE_HOME to a path without spaces"
    mkdir -p "$cache/envs"
    (
      flock 9
      [[ ! -e $prefix/.complete ]] || exit 0
      echo "dev: installing the $1 environment into $prefix"
      micromamba=$(find_micromamba) || exit
      rm -rf "$prefix"
      packages_of "$1" >"$prefix.yml"
      "$micromamba" create --yes --quiet --root-prefix "$cache/mamba" --prefix "$prefix" \
        --override-channels --channel conda-forge --file "$prefix.yml" </dev/null ||
        die "cannot install the $1 environment"
      touch "$prefix/.complete"
    ) 9>"$cache/envs/.lock" >&2 || exit
  fi
  echo "$prefix"
}

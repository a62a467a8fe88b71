# shellcheck shell=bash
# Shared by the project's scripts, which source it from the top of the checkout.

# Lets the compiler cache serve every clone, and files that use a precompiled header.
export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1 CCACHE_SLOPPINESS=pch_defines,time_macros
export PYTHONDONTWRITEBYTECODE=1

# Under sudo, runs a command as the user who owns the checkout, so that its build folders stay theirs.
as_owner() {
  if ((EUID == 0)) && [[ ${SUDO_USER:-root} != root && $(stat --format=%U .) == "$SUDO_USER" ]]; then
    runuser --user "$SUDO_USER" -- "$@"
  else
    "$@"
  fi
}

# build PRESET [TARGET...]
build() {
  local preset=$1
  shift
  as_owner cmake --preset "$preset" --log-level=WARNING >/dev/null
  as_owner cmake --build --preset "$preset" --parallel "$(nproc)" ${1:+--target} "$@"
}

# Points PODLOOP_KUBERNETES at a folder whose bin/ holds Kubernetes, which micromamba fetches once if it is there.
find_kubernetes() {
  [[ -z ${PODLOOP_KUBERNETES:-} ]] || return 0
  local version=1.34.3
  export PODLOOP_KUBERNETES=${XDG_CACHE_HOME:-$HOME/.cache}/podloop/kubernetes-$version
  if [[ -e $PODLOOP_KUBERNETES/complete ]]; then
    return
  elif command -v micromamba >/dev/null; then
    rm -rf "$PODLOOP_KUBERNETES"
    micromamba create --yes --quiet --prefix "$PODLOOP_KUBERNETES" --channel conda-forge \
      kubernetes-{client,node,server}="$version"
    touch "$PODLOOP_KUBERNETES/complete"
  else
    echo "No Kubernetes: install micromamba, or set PODLOOP_KUBERNETES to a folder with Kubernetes $version in bin/" >&2
  fi
}

# run_stages "ALL STAGES" [CHOSEN...] calls stage_NAME for each chosen stage, or for all, and prints its time.
run_stages() {
  local all stage began
  read -ra all <<<"$1"
  shift
  for stage in "$@"; do
    if [[ " ${all[*]} " != *" $stage "* ]]; then
      echo "Usage: $0 [STAGE...]   The stages are: ${all[*]}" >&2
      exit 2
    fi
  done
  for stage in "${@:-${all[@]}}"; do
    echo "== $stage"
    began=$SECONDS
    "stage_$stage"
    echo "== $stage passed in $((SECONDS - began)) s"
  done
}

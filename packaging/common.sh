# shellcheck shell=bash
# Shared by the project's scripts, which source it from the top of the checkout.

# Lets the compiler cache serve files that use a precompiled header, and other clones the files that use none.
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

# find_tool VARIABLE NAME VERSION PACKAGE...
# Points VARIABLE at a folder whose bin/ holds conda-forge's packages, which micromamba fetches once if it is there.
find_tool() {
  local variable=$1 name=$2 version=$3
  shift 3
  [[ -z ${!variable:-} ]] || return 0
  local folder=${XDG_CACHE_HOME:-$HOME/.cache}/podloop/${name,,}-$version
  export "$variable=$folder"
  if [[ -e $folder/complete ]]; then
    return
  elif command -v micromamba >/dev/null; then
    rm -rf "$folder"
    micromamba create --yes --quiet --prefix "$folder" --channel conda-forge "${@/%/=$version}"
    touch "$folder/complete"
  else
    echo "No $name: install micromamba, or set $variable to a folder with $name $version in bin/" >&2
  fi
}

find_kubernetes() { find_tool PODLOOP_KUBERNETES Kubernetes 1.34.3 kubernetes-{client,node,server}; }

find_helm() { find_tool PODLOOP_HELM Helm 4.2.0 kubernetes-helm; }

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

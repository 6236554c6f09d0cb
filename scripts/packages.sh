# shellcheck shell=bash
# Sourced by the scripts that need Debian or Ubuntu packages.

build_packages=(gcc libc6-dev cmake ninja-build pkg-config libfabric-dev libsodium-dev libssl-dev
  libjansson-dev libpmix-dev openmpi-bin libopenmpi-dev iproute2)

# Installs what is missing of the packages for a build, and of those given.
need_packages() {
  local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  if ! command -v dpkg-query >/dev/null; then
    echo "Assuming that the equivalents of these are installed: ${build_packages[*]} $*" >&2
    return
  fi
  for package in "${build_packages[@]}" "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  [[ ${#missing[@]} -gt 0 ]] || return 0

  echo "Installing missing packages: ${missing[*]}" >&2
  [[ $EUID -eq 0 ]] || apt=(sudo "${apt[@]}")
  "${apt[@]}" update
  # Slim images leave out /usr/share/doc, where hpcc keeps its input.
  "${apt[@]}" install -y --no-install-recommends \
    -o 'Dpkg::Options::=--path-include=/usr/share/doc/hpcc/*' "${missing[@]}" >/dev/null
}

# shellcheck shell=bash
# Fetches Debian's packages for any architecture, for the scripts beside this one, which get a folder $scratch too.
# apt works on a state of its own, so this needs no root and leaves the machine's packages alone.

scratch=$(mktemp --directory)
trap 'rm -rf "$scratch"' EXIT

# use_debian ARCHITECTURE: comes before the others.
use_debian() {
  local state=$scratch/apt
  mkdir -p "$state"/{lists,archives}/partial "$state/parts"
  touch "$state/status"
  # shellcheck disable=SC2016 # these are apt's variables
  apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE) main' 'Component: main' | sort --unique |
    awk '$1 ~ /debian/ { print "deb", $0; if ($2 !~ /-/) print "deb-src", $0 }' >"$state/sources.list"
  [[ -s $state/sources.list ]] || { echo "this needs Debian" >&2 && exit 1; }
  apt=(
    apt-get -qq -o APT::Architecture="$1" -o APT::Architectures="$1" -o APT::Sandbox::User="$(id -un)"
    -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state"
    -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts="$state/parts"
  )
  "${apt[@]}" update
}

# unpack_packages FOLDER PACKAGE...: with all that they depend on.
unpack_packages() {
  mkdir -p "$1"
  "${apt[@]}" install --download-only --no-install-recommends "${@:2}"
  for package in "$scratch"/apt/archives/*.deb; do
    dpkg --extract "$package" "$1"
    rm "$package"
  done
}

# unpack_source FOLDER PACKAGE: as its authors released it.
unpack_source() {
  mkdir -p "$1"
  (cd "$1" && "${apt[@]}" source --tar-only --download-only "$2" && tar --extract --strip-components=1 --file ./*.orig.tar.*[z2])
}

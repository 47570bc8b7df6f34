# shellcheck shell=bash disable=SC2034
# What the packages say about the project, read from Cargo.toml. Sourced by the scripts here.

source=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

manifest=$(cargo metadata --no-deps --format-version 1 --manifest-path "$source/Cargo.toml")
target_folder=$(jq -r .target_directory <<<"$manifest")
root_package() { jq -r ".packages[] | select(.name == \"glassbox\") | $1" <<<"$manifest"; }

version=$(root_package .version)
description=$(root_package .description)
license=$(root_package .license)
mapfile -t programs < <(root_package '.targets[] | select(.kind == ["bin"]) | .name')

targets=({x86_64,aarch64}-{unknown-linux-gnu,apple-darwin})
host=$(uname -m)-unknown-linux-gnu
# The file, in every package, that holds the licences of others' code.
notices=THIRD-PARTY-NOTICES

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# archive_name TARGET. install.sh works out the same name from `uname`.
archive_name() {
  local system=linux
  [[ $1 != *-darwin ]] || system=darwin
  echo "glassbox-$version-${1%%-*}-$system"
}

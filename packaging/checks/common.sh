# shellcheck shell=bash disable=SC2034
# What the checks share. Each takes the release's folder, and works in a scratch folder.
set -Eeuo pipefail
shopt -s inherit_errexit
trap 'echo "Failed at ${BASH_SOURCE[0]##*/}:$LINENO: $BASH_COMMAND" >&2' ERR
# shellcheck source=packaging/project.sh
source "$(dirname "${BASH_SOURCE[0]}")/../project.sh"

release=$1
archive=$(archive_name "$host").tar.gz
scratch=$(mktemp -d)
servers=()
trap '((${#servers[@]} == 0)) || kill "${servers[@]}"; rm -rf "$scratch"' EXIT
cd "$scratch"

# Installers get a PATH of their own, since Node and Python may live beside Rust.
installers=$scratch/installers
mkdir "$installers" "$scratch"/{home,workspace}
system_path=/usr/bin:/bin
! PATH=$system_path command -v cargo rustc || die "the checks need a $system_path without Rust."

# use_installers NAME... lends programs of the caller's PATH to `installer`.
use_installers() {
  local name path
  for name; do
    path=$(command -v "$name") || die "$name is not on PATH."
    ln -s "$path" "$installers"
  done
}

# installer [NAME=VALUE]... COMMAND...
installer() { env -i HOME="$scratch/home" PATH="$installers:$system_path" "$@"; }

# as_user HOME BIN COMMAND... runs with the programs of the folder BIN on PATH.
as_user() {
  env -i -C "$scratch/workspace" HOME="$1" PATH="$2:$system_path" SHELL=/bin/bash "${@:3}"
}

new_home() { mktemp -d "$scratch/home.XXXXXX"; }

# main_job BIN
main_job() { as_user "$(new_home)" "$1" "$source/packaging/main-job"; }

# is_released PROGRAM FILE fails unless FILE is the very program that the archive holds.
is_released() { tar -xzOf "$release/$archive" "${archive%.tar.gz}/bin/$1" | cmp - "$2"; }

# has_released_programs BIN
has_released_programs() {
  local program
  for program in "${programs[@]}"; do is_released "$program" "$1/$program"; done
}

# has_notices FILE fails unless FILE holds a known line for each kind of code that is linked in.
has_notices() {
  local part
  local -A lines=(
    [tokio]="Copyright (c) Tokio Contributors"
    [Zstandard]="Copyright (c) Meta Platforms, Inc. and affiliates."
    [SQLite]="The author disclaims copyright to this source code."
    ["Rust's standard library"]="Copyright: The Rust Project Developers"
    [Zig]="Copyright (c) Zig contributors"
  )
  [[ -f $1 ]] || die "the package lacks its licence notices: there is no $1."
  for part in "${!lines[@]}"; do
    grep -qF "${lines[$part]}" "$1" || die "$1 lacks the notice of $part: ${lines[$part]}"
  done
}

# fails_with TEXT COMMAND...
fails_with() {
  local output
  if output=$(trap - ERR && "${@:2}" 2>&1); then die "this should have failed: ${*:2}"; fi
  [[ $output == *"$1"* ]] || die "expected \"$1\" in: $output"
}

# serve FOLDER serves it on loopback until the check ends, and sets `url`.
serve() {
  local log
  log=$(mktemp "$scratch/server.XXXXXX")
  python3 -u -m http.server --bind 127.0.0.1 --directory "$1" 0 >"$log" 2>&1 &
  servers+=($!)
  until url=$(grep -om 1 'http://127.0.0.1:[0-9]*' "$log" || true) && [[ -n $url ]]; do
    kill -0 $!
    sleep 0.1
  done
}

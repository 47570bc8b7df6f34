# shellcheck shell=bash disable=SC2154
# The wheel. Installers copy its `scripts` to bin/ as they are, so no Python starts with Glassbox.
# maturin would compile the programs itself; `wheel pack` takes those that are built.

# wheel_platform TARGET OLDEST
wheel_platform() {
  local machine=${1%%-*}
  case $1 in
  *-linux-gnu) echo "manylinux_${2/./_}_$machine" ;;
  # Since macOS 11, installers match only tags whose minor version is 0.
  *-darwin) echo "macosx_${2/%.*/_0}_${machine/aarch64/arm64}" ;;
  esac
}

# pack_wheel TARGET PREFIX OLDEST
pack_wheel() {
  local root=$scratch/wheel-$1
  local data=$root/glassbox-$version.data info=$root/glassbox-$version.dist-info
  mkdir -p "$data/data/share" "$info/licenses"
  cp -R "$2/bin" "$data/scripts"
  cp -R "$2"/share/{bash-completion,fish,man,zsh} "$data/data/share"
  install -m 644 "$source/LICENSE" "$scratch/$notices" "$info/licenses"
  cat - "$source/README.md" >"$info/METADATA" <<END
Metadata-Version: 2.4
Name: glassbox
Version: $version
Summary: $description
License-Expression: $license
License-File: LICENSE
License-File: $notices
Description-Content-Type: text/markdown

END
  cat >"$info/WHEEL" <<END
Wheel-Version: 1.0
Generator: wheel
Root-Is-Purelib: false
Tag: py3-none-$(wheel_platform "$1" "$3")
END
  wheel pack --dest-dir "$release" "$root" >/dev/null
}

# shellcheck shell=bash disable=SC2154
# The Debian package. Its maintainer scripts, in ../deb, look after the AppArmor profile.

# pack_deb TARGET PREFIX OLDEST
pack_deb() {
  local root=$scratch/deb-$1 architecture=amd64
  local share=$root/usr/share manual=$root/usr/share/doc/glassbox
  [[ $1 != aarch64-* ]] || architecture=arm64
  mkdir -p "$root/DEBIAN"
  cp -R "$2" "$root/usr"

  # Debian's own places and forms.
  mv "$share"/zsh/{site-functions,vendor-completions}
  cat "$manual/LICENSE" <(echo) "$manual/$notices" >"$manual/copyright"
  rm "$manual/$notices"
  gzip -9n "$share"/man/man1/*

  install -D -m 644 "$source/packaging/apparmor/glassbox" "$share/glassbox/apparmor-profile"
  install "$source"/packaging/deb/{postinst,postrm} "$root/DEBIAN"
  install -m 644 "$source/packaging/deb/triggers" "$root/DEBIAN"
  (cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum) >"$root/DEBIAN/md5sums"
  cat >"$root/DEBIAN/control" <<END
Package: glassbox
Version: $version
Architecture: $architecture
Maintainer: Glassbox contributors
Installed-Size: $(du -sk --apparent-size "$root/usr" | cut -f 1)
Depends: libc6 (>= $3)
Section: devel
Priority: optional
Description: $description
 Glassbox records prompts and tool calls in a signed ledger, runs the agent's
 commands in a sandbox, and takes back their changes to files.
END
  # Ubuntu's dpkg-deb would choose zstd, which Debian 11 cannot unpack.
  dpkg-deb --root-owner-group -Zxz --build "$root" "$release" >/dev/null
}

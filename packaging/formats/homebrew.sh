# shellcheck shell=bash disable=SC2154
# The Homebrew formula, which installs the archives.

# formula_source URL TARGET INDENT
formula_source() {
  local archive sum
  archive=$(archive_name "$2").tar.gz
  sum=$(sha256sum <"$release/$archive")
  echo "$3url \"${1%/}/$archive\""
  echo "$3sha256 \"${sum%% *}\""
}

# write_formula URL TARGET... Homebrew refuses a tap in which any system lacks a URL, so a release
# of only some targets should not go into a public one.
write_formula() {
  local url=$1 system target processor
  local -A blocks=()
  for target in "${@:2}"; do
    system=linux processor=intel
    [[ $target != *-darwin ]] || system=macos
    [[ $target != aarch64-* ]] || processor=arm
    blocks[$system]+="    on_$processor do"$'\n'$(formula_source "$url" "$target" "      ")$'\n    end\n'
  done

  cat <<END
class Glassbox < Formula
  desc "$description"
  version "$version"
  license "$license"

END
  for system in macos linux; do
    [[ ! -v blocks[$system] ]] || printf '  on_%s do\n%s  end\n\n' "$system" "${blocks[$system]}"
  done
  cat <<'END'
  def install
    bin.install Dir["bin/*"]
    man1.install Dir["share/man/man1/*"]
    prefix.install "share/doc/glassbox/LICENSE", "share/doc/glassbox/THIRD-PARTY-NOTICES"
    doc.install Dir["share/doc/glassbox/*"]
    bash_completion.install "share/bash-completion/completions/glassbox"
    zsh_completion.install "share/zsh/site-functions/_glassbox"
    fish_completion.install "share/fish/vendor_completions.d/glassbox.fish"
  end

  test do
    system bin/"glassbox", "record", "--agent=brew", "--action=test", "--target=.", "--summary=Test"
    assert_match "1 receipt verified", shell_output("#{bin}/glassbox verify")
  end
end
END
}

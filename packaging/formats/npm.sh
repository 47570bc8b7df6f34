# shellcheck shell=bash disable=SC2154
# The npm packages: one for each platform, which works alone, and one that depends on them all.

# npm_platform TARGET prints Node's names for its system and processor, as in linux-x64.
npm_platform() {
  local system=linux cpu=x64
  [[ $1 != *-darwin ]] || system=darwin
  [[ $1 != aarch64-* ]] || cpu=arm64
  echo "$system-$cpu"
}

# npm_pack FOLDER FIELDS packs FOLDER, with the JSON object FIELDS added to the common ones.
npm_pack() {
  install -m 644 "$source"/{LICENSE,README.md} "$scratch/$notices" "$1"
  jq -n --arg version "$version" --arg description "$description" --arg license "$license" \
    --argjson fields "$2" \
    '{$version, $description, $license, bin: ($ARGS.positional | map({(.): "bin/\(.)"}) | add)}
     + $fields' --args "${programs[@]}" >"$1/package.json"
  npm pack --loglevel=warn --offline --cache "$scratch/npm-cache" --pack-destination "$release" \
    "$1" >/dev/null
}

# pack_npm TARGET PREFIX
pack_npm() {
  local root=$scratch/npm-$1 fields
  mkdir "$root"
  cp -R "$2/bin" "$root"
  fields=$(jq -n --arg platform "$(npm_platform "$1")" '
    ($platform / "-") as [$os, $cpu]
    | {name: "glassbox-\($platform)", os: [$os], cpu: [$cpu], preferUnplugged: true}
    + if $os == "linux" then {libc: ["glibc"]} else {} end')
  npm_pack "$root" "$fields"
}

# pack_npm_launcher TARGET...
pack_npm_launcher() {
  local root=$scratch/npm program target names=() fields
  for program in "${programs[@]}"; do
    install -D "$source/packaging/npm/launcher" "$root/bin/$program"
  done
  install "$source"/packaging/npm/{find-program,link-programs} "$root"
  for target; do names+=("glassbox-$(npm_platform "$target")"); done
  fields=$(jq -n --arg version "$version" '{
    name: "glassbox",
    os: ["darwin", "linux"],
    scripts: {postinstall: "sh link-programs"},
    optionalDependencies: ($ARGS.positional | map({(.): $version}) | add)
  }' --args "${names[@]}")
  npm_pack "$root" "$fields"
}

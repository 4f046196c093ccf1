#!/bin/sh
# Writes an archive for each platform, and SHA256SUMS, to dist/.
#
#     scripts/dist.sh VERSION OS/ARCH...
#
# An empty VERSION stands for what git describes. DISTFLAGS are more flags for "go build".
set -eu

[ $# -ge 2 ] || { echo "usage: $0 VERSION OS/ARCH..." >&2; exit 2; }
cd "$(dirname "$0")/.."
version=$1
shift
# Without its own .git, git would describe any other checkout that the sources are inside.
[ -n "$version" ] || [ ! -e .git ] || version=$(git describe --tags --match 'v[0-9]*' --always --dirty --abbrev=12)
case $version in
'') echo "This is not a git checkout, so name the version: make dist VERSION=v1.2.3" >&2; exit 2 ;;
*[!A-Za-z0-9.+-]*) echo "The version may have only letters, digits, '.', '+' and '-', not \"$version\"." >&2; exit 2 ;;
esac
for platform; do
	case $platform in
	linux/?* | darwin/?*) ;;
	*) echo "A platform is linux/ARCH or darwin/ARCH, not \"$platform\"." >&2; exit 2 ;;
	esac
done

stage=$(mktemp -d "${TMPDIR:-/tmp}/refkeeper-dist.XXXXXX")
trap 'rm -rf "$stage"' EXIT
trap 'exit 130' INT TERM HUP
umask 022
module=$(go list -m)

# licences DIR copies to DIR the licences of every module that is linked into the program.
licences() {
	{
		echo "go $(go env GOROOT)"
		go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/refkeeper
	} | sort -u | while read -r path source; do
		for file in "$source"/LICEN[CS]E* "$source"/COPYING* "$source"/NOTICE*; do
			[ ! -f "$file" ] || { mkdir -p "$1/$path" && cat "$file" >"$1/$path/${file##*/}"; }
		done
	done
}

for platform; do
	export GOOS="${platform%/*}" GOARCH="${platform#*/}" CGO_ENABLED=0
	name=refkeeper_${version}_${GOOS}_$GOARCH
	echo "dist/$name.tar.gz"
	# shellcheck disable=SC2086 # DISTFLAGS is a list of words.
	go build ${DISTFLAGS-} -ldflags "-s -w -X $module/internal/base/buildinfo.release=$version" -o "$stage/$name/refkeeper" ./cmd/refkeeper
	cp -R LICENSE README.md docs deploy "$stage/$name"
	licences "$stage/$name/licenses"
	COPYFILE_DISABLE=1 tar -C "$stage" --owner=0 --group=0 --numeric-owner -czf "$stage/$name.tar.gz" "$name"
done

sum=sha256sum
command -v $sum >/dev/null || sum='shasum -a 256'
(cd "$stage" && $sum refkeeper_*.tar.gz >SHA256SUMS)
mkdir -p dist
rm -f dist/refkeeper_*.tar.gz
mv "$stage"/refkeeper_*.tar.gz "$stage/SHA256SUMS" dist

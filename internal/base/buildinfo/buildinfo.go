// Package buildinfo says which version of Refkeeper is running.
package buildinfo

import (
	"cmp"
	"runtime/debug"
)

// release is the version of an official archive or image. The linker sets it.
var release string

// Version returns the release. Without one, it returns what Go recorded: the tag, or else the commit's time and id.
func Version() string {
	var recorded string
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		recorded = info.Main.Version
	}
	return cmp.Or(release, recorded, "unknown")
}

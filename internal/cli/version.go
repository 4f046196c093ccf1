package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

// release is the version of an official archive or image. The linker sets it.
var release string

type build struct {
	Version     string `json:"version"`
	Go          string `json:"go"`
	Platform    string `json:"platform"`
	StoreFormat int    `json:"store_format"`
}

// thisBuild describes the running program. Without a release, its version is the one that Go recorded: the
// tag, or else the commit's time and id.
func thisBuild() build {
	var recorded string
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		recorded = info.Main.Version
	}
	return build{cmp.Or(release, recorded, "unknown"), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH, int(manifest.NewestVersion)}
}

func (b build) String() string {
	return fmt.Sprintf("%s (%s, %s, store format %d)", b.Version, b.Go, b.Platform, b.StoreFormat)
}

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Show this program's version, and the newest store format that it reads",
		Example: "  refkeeper version\n  refkeeper version --json",
		RunE: func(cmd *cobra.Command, _ []string) error {
			b := thisBuild()
			return show(cmd, b, func(t *table) { t.linef("refkeeper version %s", b) })
		},
	}
	addJSONFlag(cmd)
	return cmd
}

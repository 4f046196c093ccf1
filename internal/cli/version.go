package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/internal/base/buildinfo"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

type build struct {
	Version     string `json:"version"`
	Go          string `json:"go"`
	Platform    string `json:"platform"`
	StoreFormat int    `json:"store_format"`
}

// thisBuild describes the running program.
func thisBuild() build {
	return build{buildinfo.Version(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH, int(manifest.NewestVersion)}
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

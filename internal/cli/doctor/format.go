package doctor

import (
	"errors"

	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
)

// formatFinding describes the outcome of reading the record of a store's format.
func formatFinding(format manifest.Version, err error) Finding {
	switch {
	case errors.Is(err, store.ErrCorrupt):
		return formatCheck.finding(Warning, `%v: start a server, and run "refkeeper repo repair --all"`, err)
	case err != nil:
		return formatCheck.finding(Failed, "%v", err)
	case format < manifest.NewestVersion:
		return formatCheck.finding(OK, `format %d: once no node of an older release runs, "refkeeper store upgrade" raises it to %d`,
			format, manifest.NewestVersion)
	}
	return formatCheck.finding(OK, "format %d, the newest", format)
}

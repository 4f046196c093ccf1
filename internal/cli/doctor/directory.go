package doctor

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/refkeeper/refkeeper/internal/lss"
	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/local"
)

// slowSync is about twice what a spinning disk takes.
const slowSync = 50 * time.Millisecond

// examineDirectory checks an embedded store, which need not exist and may be in use. The trial writes go to a
// temporary store on the same file system.
func examineDirectory(ctx context.Context, dir string) []Finding {
	findings := []Finding{examineEmbeddedStore(dir)}
	if findings[0].Status == OK {
		findings = append(findings, examineEmbeddedFormat(dir)...)
	}
	var t timing
	_, err := inScratch(dir, func(scratch string) error {
		s, err := local.Open(scratch)
		if err != nil {
			return err
		}
		return errors.Join(t.measure(ctx, s, "trial"), s.Close())
	})
	if err != nil {
		return append(findings, writesCheck.finding(Failed, "%s cannot hold a store: %v: fix that, or choose another directory with --store", dir, err))
	}
	return append(findings, t.findings(slowSync, "put the store on a faster local disk")...)
}

// examineEmbeddedFormat finds nothing if no format is recorded, as in a store that does not exist yet.
func examineEmbeddedFormat(dir string) []Finding {
	data, err := local.Peek(dir, keys.Format)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil {
		return []Finding{formatFinding(0, err)}
	}
	return []Finding{formatFinding(census.DecodeFormat(data))}
}

func examineEmbeddedStore(dir string) Finding {
	report, err := local.Inspect(dir)
	values, _ := os.ReadDir(filepath.Join(dir, "values"))
	switch {
	case errors.Is(err, fs.ErrNotExist) && len(values) > 0:
		return storeCheck.finding(Failed, "%s has values but no %s: put that file back, or restore a backup", dir, lss.FileName)
	case errors.Is(err, fs.ErrNotExist):
		return storeCheck.finding(OK, "there is no store in %s yet, and serve will make one", dir)
	case err != nil:
		return storeCheck.finding(Failed, "%v: run as the store's owner, or choose another directory with --store", err)
	case report.Problem != "":
		return storeCheck.finding(Failed, "%s cannot be opened: %s: %s", dir, report.Problem, report.Remedy)
	}
	file := filepath.Join(dir, lss.FileName)
	if err := unix.Access(file, unix.W_OK); err != nil {
		return storeCheck.finding(Failed, "cannot write %s: %v: run as its owner, on a writable file system", file, err)
	}
	if report.CleanShutdown {
		return storeCheck.finding(OK, "%s has %d keys, and was shut down cleanly", dir, report.Keys)
	}
	return storeCheck.finding(OK, "%s has %d keys, and is in use or will recover when it is next served", dir, report.Keys)
}

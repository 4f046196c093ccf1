package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"regexp"
	"strings"
	"time"

	"github.com/refkeeper/refkeeper/internal/lss"
	"github.com/refkeeper/refkeeper/internal/lss/disk"
	"github.com/refkeeper/refkeeper/internal/store"
)

// shellSafePath matches a path that needs no quotes in a shell.
var shellSafePath = regexp.MustCompile(`^[\w./+:@-]+$`)

// SalvageAdvice says what to do about the damaged store in dir.
func SalvageAdvice(dir string) string {
	if !shellSafePath.MatchString(dir) {
		dir = "'" + strings.ReplaceAll(dir, "'", `'\''`) + "'"
	}
	return fmt.Sprintf(`save what is intact with "refkeeper store copy --salvage %s DST", or restore a backup`, dir)
}

// Salvaged is a read-only store over a directory that may be too damaged to open. If it has Gaps, a
// key that is not known to be current may show an older value or be absent.
type Salvaged struct {
	store.ReadOnly
	log *lss.Salvaged
}

var _ store.Store = (*Salvaged)(nil)

// Salvage reads the store in dir and changes nothing there. No server can open the
// store until Close.
func Salvage(dir string) (*Salvaged, error) {
	log, err := lss.Salvage(disk.Dir(dir), validLogKey)
	switch {
	case errors.Is(err, disk.ErrLocked):
		return nil, fmt.Errorf("the store in %s is %w: stop that process first", dir, disk.ErrLocked)
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("there is no store in %s: nothing can be salvaged without %s", dir, lss.FileName)
	case errors.Is(err, disk.ErrCorrupt):
		return nil, fmt.Errorf("nothing can be salvaged from %s: %w: restore a backup", dir, classify(err))
	case err != nil:
		return nil, fmt.Errorf("read the store in %s: %w", dir, classify(err))
	}
	return &Salvaged{log: log}, nil
}

func validLogKey(logKey string) bool {
	key, ok := strings.CutPrefix(logKey, ImmutablePrefix)
	if !ok {
		key, ok = strings.CutPrefix(logKey, MutablePrefix)
	}
	return ok && store.CheckKey(key) == nil
}

// Gaps returns the parts of the log that may have changed keys, and cannot be read.
func (s *Salvaged) Gaps() []lss.Gap { return s.log.Gaps() }

// ImmutableIsCurrent reports whether no gap can have created or deleted a key.
func (s *Salvaged) ImmutableIsCurrent(key string) bool { return s.log.IsCurrent(ImmutablePrefix + key) }

// MutableIsCurrent reports whether no gap can hold a newer value of a key.
func (s *Salvaged) MutableIsCurrent(key string) bool { return s.log.IsCurrent(MutablePrefix + key) }

// Open implements store.Immutable.
func (s *Salvaged) Open(ctx context.Context, key string, part store.Range) (io.ReadCloser, error) {
	return openValue(ctx, s.log, ImmutablePrefix, key, part)
}

// List implements store.Immutable.
func (s *Salvaged) List(ctx context.Context, prefix string) iter.Seq2[store.Entry, error] {
	return listSpace(ctx, s.log, ImmutablePrefix, prefix, "")
}

// ListPage implements store.Immutable.
func (s *Salvaged) ListPage(ctx context.Context, prefix, after string, limit int) ([]store.Entry, error) {
	return store.TakePage(listSpace(ctx, s.log, ImmutablePrefix, prefix, after), limit)
}

// Load implements store.Mutable.
func (s *Salvaged) Load(ctx context.Context, key string, _ store.Version) (store.Value, error) {
	var data []byte
	r, err := openValue(ctx, s.log, MutablePrefix, key, store.Range{})
	if err == nil {
		defer r.Close()
		data, err = io.ReadAll(r)
	}
	switch {
	case errors.Is(err, store.ErrCorrupt):
		return store.Value{Version: damagedVersion}, err
	case err != nil:
		return store.Value{}, err
	}
	return store.Value{Data: data, Version: versionOf(data)}, nil
}

// Keys implements store.Mutable.
func (s *Salvaged) Keys(ctx context.Context, prefix string) iter.Seq2[string, error] {
	return store.KeysOf(listSpace(ctx, s.log, MutablePrefix, prefix, ""))
}

// KeysPage implements store.Mutable.
func (s *Salvaged) KeysPage(ctx context.Context, prefix, after string, limit int) ([]string, error) {
	return store.KeysOfPage(store.TakePage(listSpace(ctx, s.log, MutablePrefix, prefix, after), limit))
}

// Now returns this machine's time.
func (*Salvaged) Now(ctx context.Context) (time.Time, error) { return time.Now(), ctx.Err() }

// Close releases the directory.
func (s *Salvaged) Close() error { return classify(s.log.Close()) }

package access

import (
	"cmp"
	"context"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/repo/visible"
)

// View is one state of a repository, as one caller may see it. Every read that answers a request goes
// through a View, which only Caller.Open creates.
type View struct {
	*snapshot.Snapshot

	name    repo.Name
	finder  *visible.Finder
	granted bool
	caller  Caller
}

// Stranger reports whether the caller may read the repository only because it is public.
func (v *View) Stranger() bool { return !v.granted }

// Anonymous reports whether the caller came without a credential.
func (v *View) Anonymous() bool { return v.caller.Anonymous() }

// CurrentName returns the name by which access to the repository is decided.
func (v *View) CurrentName() repo.Name { return v.name }

// Advance returns the same caller's view of a later state of the repository, which may have another name.
func (v *View) Advance(later *snapshot.Snapshot) (*View, error) {
	advanced := *v
	advanced.Snapshot = later
	if !later.HasName(v.name.String()) {
		advanced.name = repo.NameOf(later)
		advanced.granted = v.caller.Has(Read, advanced.name)
	}
	if advanced.Stranger() && (!later.Public || !later.Live()) {
		return nil, repo.NotFound(v.name)
	}
	return &advanced, nil
}

// Objects returns the objects that the caller may see.
func (v *View) Objects() *visible.Objects {
	if v.granted {
		return v.finder.Objects(v.Snapshot, visible.Grantee)
	}
	return v.finder.Objects(v.Snapshot, visible.Stranger)
}

// ObjectsToFetch is like Objects, but for a fetch, which may ask for the value that a ref had when it
// was advertised a moment ago.
func (v *View) ObjectsToFetch() *visible.Objects {
	if v.granted {
		return v.Objects()
	}
	return v.finder.Objects(v.Snapshot, visible.FetchingStranger)
}

// FirstChange returns the first sequence number at or above floor that the caller may see. For a caller
// without a grant, history starts where the repository last became public.
func (v *View) FirstChange(ctx context.Context, floor uint64) (uint64, error) {
	if v.granted || floor < v.Horizon || floor >= v.Seq {
		return floor, nil
	}
	return v.finder.PublicSince(ctx, v.Snapshot, floor)
}

// Log is a page of the history that a caller may see.
type Log struct {
	repo.LogPage
	// PublicSince is set if the page is the last because the earlier changes are private.
	PublicSince uint64
}

// Log returns a page of the repository's log, without what is hidden from the caller.
func (v *View) Log(ctx context.Context, query repo.LogQuery) (Log, error) {
	page, err := repo.ReadLog(ctx, v.Snapshot, query)
	if err != nil {
		return Log{}, err
	}
	all := page.Entries
	page.Entries = nil
	for _, e := range all {
		shown, err := v.Redact(ctx, &e)
		if err != nil {
			return Log{}, err
		}
		if shown {
			page.Entries = append(page.Entries, e)
		}
	}
	oldestRead := max(page.Next, page.Horizon)
	first, err := v.FirstChange(ctx, oldestRead)
	if err != nil {
		return Log{}, err
	}
	if first == oldestRead {
		return Log{LogPage: page}, nil
	}
	page.Entries = slices.DeleteFunc(page.Entries, func(e repo.LogEntry) bool { return e.Seq < first })
	page.Next = 0
	return Log{LogPage: page, PublicSince: first}, nil
}

// Redact removes from a log entry what the caller may not see, and reports whether the rest may be shown.
// Strangers learn what was done and by which user, but not the credential or the push options. Nor do they
// see the checks and reviews of a commit that is hidden from them, or that it was a landing's source. A fork's
// source is named only to callers with a grant for that source.
func (v *View) Redact(ctx context.Context, e *repo.LogEntry) (shown bool, _ error) {
	if e.Source != "" {
		source, err := repo.ParseName(e.Source)
		if err != nil || !v.caller.Has(Read, source) {
			e.Source = ""
		}
	}
	if !v.Stranger() {
		return true, nil
	}
	e.Actor = manifest.Actor{User: e.Actor.User}
	e.Options = nil
	commit := cmp.Or(e.Check.Commit, e.Review.Commit, e.Landing.Source)
	if commit == object.None {
		return true, nil
	}
	objects := v.Objects()
	defer objects.Close()
	if isVisible, err := objects.Has(ctx, commit); isVisible || err != nil {
		return isVisible, err
	}
	e.Landing.Source = object.None
	return e.Action == manifest.Push, nil
}

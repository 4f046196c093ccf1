package access

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

// maxWaitingRemovals limits the revoked ids that wait to leave the index. mendIndex removes any others.
const maxWaitingRemovals = 1024

// indexState is what a node remembers of the index.
type indexState struct {
	complete atomic.Bool
	// removals has the ids that this node has revoked, until removeRevoked takes them.
	removals chan ID
	// ended has the stored credentials that mendIndex last found ended, so that it need not read them again.
	ended map[entry]bool
}

func newIndexState() *indexState {
	return &indexState{removals: make(chan ID, maxWaitingRemovals)}
}

// scheduleRemoval does not wait, because a revoked issuer may have any number of descendants.
func (s *indexState) scheduleRemoval(revoked ID) {
	select {
	case s.removals <- revoked:
	default:
	}
}

// removeRevoked takes the credentials that this node revokes out of the index, until ctx ends.
func (c *Credentials) removeRevoked(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case id := <-c.index.removals:
			for _, k := range []kind{tokenKind, keyKind} {
				_ = c.removeWithDescendants(ctx, k, id) // If this fails, mendIndex removes them later.
			}
		}
	}
}

func (c *Credentials) removeWithDescendants(ctx context.Context, k kind, id ID) error {
	var family []entry
	for _, prefix := range []string{k.prefix(everyone) + string(id) + "-", k.prefix(makerScope(id))} {
		for listed, err := range c.store.List(ctx, prefix) {
			if err != nil {
				return err
			}
			if e, _, ok := parseIndexKey(listed.Key); ok {
				family = append(family, e)
			}
		}
	}
	return parallel.Each(ctx, store.Parallel, family, func(ctx context.Context, e entry) error {
		credential, err := c.readEntry(ctx, e)
		if err != nil {
			return err
		}
		// The makers' keys go last. They are how mendIndex knows that the others are of a revoked descendant.
		for _, key := range credential.indexKeys() {
			if err := c.store.Delete(ctx, key); err != nil {
				return err
			}
		}
		return nil
	})
}

// indexSurvey is how the index differs from the stored credentials.
type indexSurvey struct {
	// missing are the keys that live credentials lack. surplus are those of expired and revoked credentials.
	missing, surplus []string
	// ended are the stored credentials that were read and found to need no keys.
	ended map[entry]bool
}

// surveyIndex lists the credentials and the index. It reads only the credentials that are not wholly in the
// index, and that are not among knownEnded.
func (c *Credentials) surveyIndex(ctx context.Context, knownEnded map[entry]bool) (survey indexSurvey, err error) {
	// The credentials are listed before the index, which is written before them.
	stored, err := c.storedEntries(ctx)
	if err != nil {
		return survey, err
	}
	keysOf, err := c.listIndex(ctx)
	if err != nil {
		return survey, err
	}
	revoked, err := c.revocations.list(ctx)
	if err != nil {
		return survey, err
	}
	longAgo := time.Now().Add(-clockSkew)
	hasEnded := func(id ID) bool { return revoked.has(id) || id.expiredAt(longAgo) }
	whole := map[entry]bool{}
	for e, present := range keysOf {
		switch {
		case hasEnded(e.id) || slices.ContainsFunc(present, func(key string) bool { return revoked.has(makerIn(key)) }):
			survey.surplus = append(survey.surplus, present...)
		case len(present) == e.scopes:
			whole[e.asStored()] = true
		}
	}
	stored = slices.DeleteFunc(stored, func(e entry) bool { return whole[e] || e.kind == tokenKind && hasEnded(e.id) })
	survey.ended = map[entry]bool{}
	var mu sync.Mutex
	err = parallel.Each(ctx, store.Parallel, stored, func(ctx context.Context, e entry) error {
		var credential indexed
		var err error
		if !knownEnded[e] {
			credential, err = c.readEntry(ctx, e)
		}
		mu.Lock()
		defer mu.Unlock()
		switch {
		case isUnusable(err): // It is refused, and a repair that brings it back is noticed by the next survey.
		case err != nil:
			return err
		case knownEnded[e] || slices.ContainsFunc(credential.lineage(), hasEnded):
			survey.ended[e] = true
		default:
			present := keysOf[credential.entry()]
			missing := slices.DeleteFunc(credential.indexKeys(), func(key string) bool { return slices.Contains(present, key) })
			survey.missing = append(survey.missing, missing...)
		}
		return nil
	})
	return survey, err
}

// asStored returns the part of e that a listing of the credentials themselves shows.
func (e entry) asStored() entry {
	if e.kind == keyKind {
		return entry{kind: keyKind, record: e.record}
	}
	return entry{kind: tokenKind, id: e.id}
}

// makerIn returns the maker whose scope a key of the index is in, or "".
func makerIn(key string) ID {
	_, in, _ := parseIndexKey(key)
	if maker, found := strings.CutPrefix(string(in), string(makerScope(""))); found {
		return ID(maker)
	}
	return ""
}

func (c *Credentials) storedEntries(ctx context.Context) (stored []entry, err error) {
	ids, _, err := c.tokenIDs(ctx)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		stored = append(stored, entry{kind: tokenKind, id: id})
	}
	names, err := record.KeysWitnessed(ctx, c.store, keys.SSHKeyPrefix)
	for _, name := range names {
		stored = append(stored, entry{kind: keyKind, record: strings.TrimPrefix(name, keys.SSHKeyPrefix)})
	}
	return stored, err
}

func (c *Credentials) listIndex(ctx context.Context) (keysOf map[entry][]string, _ error) {
	keysOf = map[entry][]string{}
	for listed, err := range c.store.List(ctx, keys.CredentialIndexPrefix) {
		if err != nil {
			return nil, err
		}
		if e, _, ok := parseIndexKey(listed.Key); ok {
			keysOf[e] = append(keysOf[e], listed.Key)
		}
	}
	return keysOf, nil
}

// mendIndex adds and deletes the keys that a survey finds. In a store of format 2 it then marks the index as
// complete. Only one call may run at a time.
func (c *Credentials) mendIndex(ctx context.Context) error {
	format, err := census.Format(ctx, c.store)
	if err != nil {
		return err
	}
	c.index.complete.Store(false) // The mark may have been lost.
	complete, err := c.indexIsComplete(ctx)
	if err != nil {
		return err
	}
	completes := !complete && format >= manifest.Version2
	if completes {
		c.index.ended = nil // The first release may have added a removed SSH key again.
	}
	survey, err := c.surveyIndex(ctx, c.index.ended)
	if err != nil {
		return err
	}
	c.index.ended = survey.ended
	if err := parallel.Each(ctx, store.Parallel, survey.missing, c.changes.createIndexKey); err != nil {
		return err
	}
	if err := parallel.Each(ctx, store.Parallel, survey.surplus, c.store.Delete); err != nil {
		return err
	}
	if !completes {
		return nil
	}
	if err := c.store.Flush(ctx); err != nil {
		return err
	}
	return c.changes.createIndexKey(ctx, keys.CredentialIndexComplete)
}

// inspectIndex reports the keys that a complete index lacks.
func (c *Credentials) inspectIndex(ctx context.Context) (findings []damage.Finding, err error) {
	complete, err := c.indexIsComplete(ctx)
	if !complete {
		return nil, err
	}
	survey, err := c.surveyIndex(ctx, nil)
	for _, key := range survey.missing {
		findings = append(findings, damage.Finding{Key: key, Problem: record.Missing(key).Error(), Fix: damage.RewriteMarker(c.store, key)})
	}
	return findings, err
}

package access

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

// Inspect is the damage.Inspector of the keys under access/. It does not report a missing duplicate,
// which may not have been written yet, and which nodes store by themselves.
func (c *Credentials) Inspect(ctx context.Context) ([]damage.Finding, error) {
	resetRecent := &damage.Fix{Description: "Start the record of recent revocations afresh, which undoes no revocation", Apply: c.revocations.replaceRecent}
	return damage.InspectAll(ctx,
		// The admin record is not copied from a backup, which may hold a token that has since been replaced.
		damage.InspectRecord[adminRecord](c.store, keys.Admin, damage.Finding{Advice: "Start one node with --reset-admin-token"}),
		damage.InspectRecord[recentList](c.store, keys.Revocations, damage.Finding{Fix: resetRecent}),
		c.inspectMarkers, c.inspectTokens, inspectRecords(c.store, keys.SSHKeyPrefix, c.inspectSSHKey), c.inspectIndex,
		inspectDisposable[signingRecord](c.store, keys.SigningKey, "signs everyone out"),
		inspectDisposable[sessionRecord](c.store, keys.SessionPrefix, "signs one user out"))
}

func (c *Credentials) inspectMarkers(ctx context.Context) (findings []damage.Finding, err error) {
	revoked, err := c.revocations.list(ctx)
	if err != nil {
		return nil, err
	}
	for id := range revoked.duplicated {
		if revoked.marked[id] || id.expiredAt(time.Now()) {
			continue
		}
		key := keys.RevokedPrefix + string(id)
		findings = append(findings, damage.Finding{Key: key, Problem: record.Missing(key).Error(), Fix: &damage.Fix{
			Description: fmt.Sprintf("Store the revocation of %s again", id),
			Apply:       func(ctx context.Context) error { return c.revocations.finish(ctx, []ID{id}) },
		}})
	}
	return findings, nil
}

func (c *Credentials) inspectTokens(ctx context.Context) ([]damage.Finding, error) {
	ids, _, err := c.tokenIDs(ctx)
	if err != nil {
		return nil, err
	}
	ids = slices.DeleteFunc(ids, func(id ID) bool { return id.expiredAt(time.Now()) })
	return damage.InspectEach(ctx, ids, c.inspectToken)
}

func (c *Credentials) inspectToken(ctx context.Context, id ID) (findings []damage.Finding, err error) {
	verified, err := c.readDuplicate(ctx, id)
	switch {
	case err == nil:
		return c.compareWithDuplicate(ctx, id, verified)
	case errors.Is(err, store.ErrCorrupt):
		findings = append(findings, c.damagedDuplicateFinding(id, err))
	case !errors.Is(err, store.ErrNotFound):
		return nil, err
	}
	_, problem := c.readOriginal(ctx, id)
	if !isUnusable(problem) {
		return findings, problem
	}
	revoked, err := c.revocations.hasMarker(ctx, keys.RevokedPrefix+string(id))
	if revoked || err != nil {
		return findings, err
	}
	key := keys.TokenPrefix + string(id)
	if errors.Is(problem, ErrNoSuchCredential) {
		problem = record.Missing(key)
	}
	return append(findings, damage.Finding{Key: key, Problem: problem.Error(), Copyable: true, Fix: &damage.Fix{
		Description: fmt.Sprintf("Revoke token %s and the credentials that it made, which must then be made again", id),
		Apply:       func(ctx context.Context) error { return c.revoke(ctx, id) },
	}}), nil
}

func (c *Credentials) compareWithDuplicate(ctx context.Context, id ID, verified []byte) ([]damage.Finding, error) {
	key := keys.TokenPrefix + string(id)
	original, err := store.Read(ctx, c.store, key, maxValueSize)
	switch {
	case errors.Is(err, store.ErrNotFound):
		err = record.Missing(key)
	case err == nil && !bytes.Equal(original, verified):
		err = fmt.Errorf("%w: %s differs from its duplicate", store.ErrCorrupt, key)
	}
	return damage.Found(key, err, damage.Finding{Fix: &damage.Fix{
		Description: fmt.Sprintf("Restore token %s from its duplicate", id),
		Apply:       func(ctx context.Context) error { return damage.ReplaceValue(ctx, c.store, key, store.Bytes(verified)) },
	}})
}

func (c *Credentials) damagedDuplicateFinding(id ID, problem error) damage.Finding {
	key := keys.DuplicateTokenPrefix + string(id)
	return damage.Finding{Key: key, Problem: problem.Error(), Fix: &damage.Fix{
		Description: fmt.Sprintf("Store the duplicate of token %s again", id),
		Apply: func(ctx context.Context) error {
			if _, err := c.readDuplicate(ctx, id); !damage.Is(err) {
				return err
			}
			if err := c.store.Delete(ctx, key); err != nil {
				return err
			}
			if err := c.duplicateOriginal(ctx, id); err != nil {
				return err
			}
			return c.store.Flush(ctx)
		},
	}}
}

func (c *Credentials) inspectSSHKey(ctx context.Context, name string) ([]damage.Finding, error) {
	_, err := c.readKey(ctx, name)
	return damage.Found(name, err, damage.Finding{Copyable: true, Fix: &damage.Fix{
		Description: fmt.Sprintf("Forget the SSH key %s, which must then be added again", fingerprintOfRecord(name)),
		Apply:       func(ctx context.Context) error { return c.clearKey(ctx, name) },
	}})
}

// inspectDisposable inspects the records under a prefix that may be reset. The argument cost tells the
// user what a reset loses. A missing record is not damage.
func inspectDisposable[T any](s store.Mutable, prefix, cost string) damage.Inspector {
	return inspectRecords(s, prefix, func(ctx context.Context, key string) ([]damage.Finding, error) {
		var empty T
		_, err := record.Load[T](ctx, s, key)
		return damage.Found(key, err, damage.Finding{Fix: damage.ReplaceRecord(s, key, empty, "Start "+key+" afresh, which "+cost)})
	})
}

func inspectRecords(s store.Mutable, prefix string, inspect func(ctx context.Context, key string) ([]damage.Finding, error)) damage.Inspector {
	return func(ctx context.Context) ([]damage.Finding, error) {
		names, err := record.KeysWitnessed(ctx, s, prefix)
		if err != nil {
			return nil, err
		}
		return damage.InspectEach(ctx, names, inspect)
	}
}

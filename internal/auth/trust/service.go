package trust

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/repo/auditlog"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// ErrNotFound means that no trust has an id.
var ErrNotFound = fault.New(fault.NotFound, `no such trust: give an id from "refkeeper trust list"`)

// Service has the trusts of a store. It is safe for concurrent use.
type Service struct {
	credentials *access.Credentials
	record      access.Watched[trustsRecord]
	issuers     *issuers
}

// trustsRecord has all trusts, the oldest first.
type trustsRecord struct {
	Trusts []*Trust `json:"trusts,omitempty"`
}

// NewService returns the trusts of a store, which it does not read yet. It reaches issuers through transport.
func NewService(credentials *access.Credentials, transport http.RoundTripper, log *slog.Logger) *Service {
	record := access.Watch[trustsRecord](credentials, keys.Trusts)
	return &Service{credentials, record, newIssuers(record, transport, log)}
}

// Close stops the background work. No request may be running.
func (s *Service) Close() { s.issuers.close() }

// Add makes a trust, and adds its user if need be, so that nobody who signs in can take that name. It does not contact the issuer.
func (s *Service) Add(ctx context.Context, by access.Caller, r Request) (*Trust, error) {
	if err := by.MayManageServer(); err != nil {
		return nil, err
	}
	added, err := newTrust(r)
	if err != nil {
		return nil, err
	}
	if err := s.credentials.EnsureUser(ctx, by, added.User); err != nil {
		return nil, err
	}
	changed, err := s.record.Update(ctx, func(r *trustsRecord) error {
		if i := slices.IndexFunc(r.Trusts, added.sameAs); i >= 0 { // Otherwise removing one would seem to do nothing.
			return fault.Errorf(fault.Exists, "the same trust exists already, as %s", r.Trusts[i].ID)
		}
		r.Trusts = append(r.Trusts, added)
		return nil
	})
	switch {
	case fault.Is(err, fault.TooLarge):
		return nil, fmt.Errorf("the record of trusts is full, so remove some or use patterns: %w", err)
	case err != nil:
		s.tryRecord(ctx, changed, err, added.event("trust-add", by))
		return nil, err
	}
	return added, s.credentials.Audit.Record(ctx, added.event("trust-add", by))
}

// Remove removes a trust. Its JWTs are then refused here, and within 5 seconds on every node.
func (s *Service) Remove(ctx context.Context, by access.Caller, id string) (removed *Trust, err error) {
	if err := by.MayManageServer(); err != nil {
		return nil, err
	}
	id = strings.TrimPrefix(strings.ToLower(id), credentialPrefix)
	changed, err := s.record.Update(ctx, func(r *trustsRecord) error {
		i := slices.IndexFunc(r.Trusts, func(t *Trust) bool { return t.ID == id })
		if i < 0 {
			return ErrNotFound
		}
		removed = r.Trusts[i]
		r.Trusts = slices.Delete(r.Trusts, i, i+1)
		return nil
	})
	if removed != nil {
		s.tryRecord(ctx, changed, err, removed.event("trust-remove", by))
	}
	return removed, err
}

// tryRecord records a change that was or may have been made, and that ended with err.
func (s *Service) tryRecord(ctx context.Context, changed bool, err error, event auditlog.Event) {
	if changed {
		event.OutcomeUnknown = errors.Is(err, store.ErrUnknown)
		s.credentials.Audit.TryRecord(ctx, event)
	}
}

func (t *Trust) event(action string, by access.Caller) auditlog.Event {
	event := auditlog.Event{Action: action, Actor: by.Actor, Target: t.CredentialID(), Users: []string{t.User}}
	var grants []string
	for _, g := range t.Grants {
		event.Repos = append(event.Repos, g.Repo)
		grants = append(grants, g.String())
	}
	event.Details = map[string]string{"issuer": t.Issuer, "keys": strings.Join(t.Keys.IDs(), ", "), "audience": t.Audience, "grants": strings.Join(grants, ", ")}
	for name, pattern := range t.Claims {
		event.Details["claim "+name] = pattern
	}
	return event
}

// List returns a page of the trusts, in order of id. If more follow, it returns next, which the caller passes as after.
func (s *Service) List(ctx context.Context, by access.Caller, after string, limit int) (page []*Trust, next string, err error) {
	if err := by.MayManageServer(); err != nil {
		return nil, "", err
	}
	r, err := s.record.Fresh(ctx)
	if err != nil {
		return nil, "", err
	}
	page = slices.DeleteFunc(slices.Clone(r.Trusts), func(t *Trust) bool { return t.ID <= after })
	slices.SortFunc(page, func(a, b *Trust) int { return strings.Compare(a.ID, b.ID) })
	if len(page) > limit {
		return page[:limit], page[limit-1].ID, nil
	}
	return page, "", nil
}

// Inspect is the damage.Inspector of the record of trusts. The record is not taken from a backup, which may have
// a trust that has since been removed.
func (s *Service) Inspect(ctx context.Context) ([]damage.Finding, error) {
	return damage.Found(keys.Trusts, s.record.Check(ctx), damage.Finding{Fix: &damage.Fix{
		Description: "Remove all trusts, which must then be added again",
		Apply:       func(ctx context.Context) error { return s.record.Replace(ctx, trustsRecord{}) },
	}})
}

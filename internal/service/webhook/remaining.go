package webhook

import (
	"context"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/repo"
)

// AuthorOf returns the author of a webhook that a caller adds.
func AuthorOf(caller access.Caller) Author {
	return Author{User: caller.User, Credentials: caller.Lineage()}
}

// Remaining returns the webhooks that a revoked credential may have added, among those that
// the caller could list. It does not fail, since the revocation has already happened: incomplete says
// why the list may lack some.
func (s *Service) Remaining(ctx context.Context, caller access.Caller, revoked *access.Credential) (remaining []Authorship, incomplete string) {
	if !revoked.MightHaveHadAdmin() {
		return nil, ""
	}
	found, err := s.AddedBy(ctx, func(a Author) bool { return a.MayDeriveFrom(revoked.User, string(revoked.ID)) })
	for _, added := range found {
		if name, err := repo.ParseName(added.Repository); err == nil && caller.Has(access.Administer, name) {
			remaining = append(remaining, added.Authorship)
		}
	}
	switch {
	case err != nil && caller.MayManageServer() == nil:
		incomplete = err.Error()
	case err != nil: // The error may name a repository that is hidden from the caller.
		incomplete = "some of the server's webhooks could not be read"
	}
	return remaining, incomplete
}

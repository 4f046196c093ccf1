package proof

import (
	"context"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/service/review"
	"github.com/refkeeper/refkeeper/test/proof/invariant"
)

// These are the rules that the tests put on main.
var (
	needsCheck    = manifest.Rule{Refs: main, Checks: []manifest.RequiredCheck{{Name: "test", User: "ci"}}}
	needsApproval = manifest.Rule{Refs: main, Approvals: 1, Approvers: []string{"lead-*"}}
	needsBoth     = manifest.Rule{Refs: main, Checks: needsCheck.Checks, Approvals: 1, Approvers: needsApproval.Approvers}
)

// admin returns a caller with the given name, who has every grant.
func admin(actor manifest.Actor, user string) access.Caller {
	actor.User = user
	return access.Caller{Actor: actor, Admin: true}
}

// changeGate makes a request that moves no ref.
func (s *server) changeGate(name string, req request) error {
	req.published = func(*invariant.Publication) steps { return exists(name) }
	return s.change(req)
}

func (s *server) protect(name string, rule manifest.Rule) error {
	return s.changeGate(name, request{
		text: fmt.Sprint("protect ", rule),
		do: func(ctx context.Context, by manifest.Actor) error {
			return errorOf(s.Settings.Protect(ctx, named(name), rule, by))
		},
		unchanged: exists(name),
	})
}

func (s *server) unprotect(name string) error {
	return s.changeGate(name, request{
		text: "unprotect",
		do: func(ctx context.Context, by manifest.Actor) error {
			return errorOf(s.Settings.Unprotect(ctx, named(name), main, by))
		},
	})
}

func (s *server) reportCheck(name, user string, commit object.ID, check, state string) error {
	return s.changeGate(name, request{
		text: fmt.Sprintf("check %s of %.6s by %s is %s", check, commit, user, state),
		do: func(ctx context.Context, by manifest.Actor) error {
			subject := review.Subject{Repository: named(name), Revision: commit.String()}
			return errorOf(s.Reviews.ReportCheck(ctx, admin(by, user), subject, manifest.Check{Name: check, State: state}))
		},
	})
}

func (s *server) review(name, user string, commit object.ID, target, state string) error {
	return s.changeGate(name, request{
		text: fmt.Sprintf("review of %.6s for %s by %s is %s", commit, target, user, state),
		do: func(ctx context.Context, by manifest.Actor) error {
			subject := review.Subject{Repository: named(name), Revision: commit.String()}
			return errorOf(s.Reviews.Review(ctx, admin(by, user), subject, manifest.Review{Target: target, State: state}))
		},
	})
}

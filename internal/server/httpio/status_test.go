package httpio_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"syscall"
	"testing"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/share"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/git/stock"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/lfs"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/repo/upkeep"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
	"github.com/refkeeper/refkeeper/internal/service/contents"
	"github.com/refkeeper/refkeeper/internal/service/events"
	"github.com/refkeeper/refkeeper/internal/service/webhook"
	"github.com/refkeeper/refkeeper/internal/store"
)

// coded returns an error with a code, in place of the errors that have no exported name.
func coded(code fault.Code) error { return fault.New(code, "coded") }

// classes is in order of precedence. Clients rely on each status and code.
var classes = []struct {
	status int
	code   string
	errs   []error
}{
	{http.StatusServiceUnavailable, "outcome_unknown", []error{publish.ErrOutcomeUnknown}},
	{http.StatusUnauthorized, "unauthenticated", []error{access.ErrUnauthenticated}},
	{http.StatusForbidden, "forbidden", []error{coded(fault.Forbidden), access.ErrForbidden}},
	{http.StatusForbidden, "protected", []error{coded(fault.Protected)}},
	{http.StatusForbidden, "locked", []error{coded(fault.Locked)}},
	{http.StatusForbidden, "hook_declined", []error{coded(fault.HookDeclined)}},
	{http.StatusForbidden, "over_quota", []error{coded(fault.OverQuota)}},
	{http.StatusTooManyRequests, "too_many_requests", []error{share.ErrOverShare}},
	{http.StatusRequestTimeout, "stalled", []error{coded(fault.Stalled)}},
	{http.StatusRequestEntityTooLarge, "too_large", []error{protocol.ErrTooLarge, contents.ErrTooLarge, stock.ErrMemory, stock.ErrNoProgress, stock.ErrAnswerSize}},
	{http.StatusBadRequest, "bad_request", []error{httpio.ErrBadRequest, coded(fault.BadRequest), lfs.ErrInvalid, repo.ErrBadName, refname.ErrInvalid, protocol.ErrMalformed, webhook.ErrBadURL}},
	{http.StatusGone, "purged", []error{lfs.ErrPurged}},
	{http.StatusNotFound, "not_found", []error{httpio.ErrNoRoute, lfs.ErrNotFound, coded(fault.NotFound), repo.ErrNotFound, webhook.ErrNotFound, access.ErrNoSuchCredential}},
	{http.StatusNotFound, "no_such_revision", []error{coded(fault.NoSuchRevision)}},
	{http.StatusNotFound, "no_such_path", []error{coded(fault.NoSuchPath)}},
	{http.StatusMethodNotAllowed, "method_not_allowed", []error{httpio.ErrMethod}},
	{http.StatusUnsupportedMediaType, "unsupported_media_type", []error{httpio.ErrMediaType}},
	{http.StatusConflict, "exists", []error{repo.ErrExists, access.ErrKeyInUse}},
	{http.StatusConflict, "stale", []error{repo.ErrStale}},
	{http.StatusUnprocessableEntity, "no_change", []error{coded(fault.NoChange)}},
	{http.StatusUnprocessableEntity, "rejected", []error{coded(fault.Rejected)}},
	{http.StatusConflict, "conflict", []error{coded(fault.Conflict), publish.ErrPointerMoved, lfs.ErrTooManyLocks, upkeep.ErrOvertaken, webhook.ErrTooMany}},
	{http.StatusUnprocessableEntity, "no_such_ref", []error{repo.ErrNoSuchRef}},
	{http.StatusGone, "not_retained", []error{snapshot.ErrNotRetained}},
	{http.StatusGone, "other_history", []error{events.ErrOtherHistory}},
	{http.StatusInsufficientStorage, "disk_full", []error{syscall.ENOSPC}},
	{http.StatusInternalServerError, "damaged", []error{store.ErrCorrupt, store.ErrNotFound}},
	{http.StatusServiceUnavailable, "busy", []error{share.ErrBusy}},
	{http.StatusServiceUnavailable, "unavailable", []error{store.ErrUnavailable, store.ErrUnknown, context.Canceled}},
	{http.StatusInternalServerError, "internal", []error{errors.New("unforeseen"), context.DeadlineExceeded, store.ErrConflict, store.ErrInvalid}},
}

func TestEachErrorKeepsItsClass(t *testing.T) {
	for _, class := range classes {
		want := httpio.Class{Status: class.status, Code: class.code}
		for _, err := range class.errs {
			if got := httpio.Classify(fmt.Errorf("context: %w", err)); got != want {
				t.Errorf("%q is %v, want %v", err, got, want)
			}
		}
	}
}

func TestTheEarlierClassWins(t *testing.T) {
	for i, class := range classes {
		want := httpio.Class{Status: class.status, Code: class.code}
		for _, later := range classes[i+1:] {
			for _, loser := range later.errs {
				winner := class.errs[0]
				for _, err := range []error{errors.Join(winner, loser), fmt.Errorf("%w: %w", loser, winner)} {
					if got := httpio.Classify(err); got != want {
						t.Errorf("%q is %v, want %v", err, got, want)
					}
				}
			}
		}
	}
}

func TestRefusalsAreTheStatusesBelow500(t *testing.T) {
	for code := fault.OutcomeUnknown; code <= fault.Internal; code++ {
		status := httpio.Classify(fault.New(code, "any")).Status
		if code.IsRefusal() != (status < http.StatusInternalServerError) {
			t.Errorf("code %d has the status %d", code, status)
		}
	}
}

package server_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/units"
	"github.com/refkeeper/refkeeper/internal/repo/auditlog"
	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
)

func TestTheAuditLogBeginsWithTheUpgradeAndThePatrolFillsAndExpiresIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := storetest.NewMemory()
		if err := census.RaiseFormat(t.Context(), s, manifest.Version1); err != nil {
			t.Fatal(err)
		}
		m := startNode(t, s)
		expectAfterPatrol := func(want ...string) {
			t.Helper()
			if _, err := m.Upkeep.PatrolOnce(t.Context()); err != nil {
				t.Fatal(err)
			}
			page, err := m.Audit.Read(t.Context(), auditlog.Query{Limit: 10})
			var got []string
			for _, entry := range page.Entries {
				if entry.Change != nil {
					got = append(got, string(entry.Change.Transaction.Action))
				} else {
					got = append(got, entry.Event.Action)
				}
			}
			if err != nil || !slices.Equal(got, want) {
				t.Fatalf("got %q and %v, want %q", got, err, want)
			}
		}
		run(t, 0, pushers(1, m)[0].Push)
		m.callAsAdmin(t, http.MethodPost, "/tokens", `{"user": "ana", "grants": [{"repo": "*", "access": "read"}]}`)
		if refusal := m.callAPI("token", http.MethodGet, "/audit", "").Error; !strings.Contains(refusal.Message, "store upgrade") {
			t.Errorf("in format 1: %v", refusal)
		}
		expectAfterPatrol()

		time.Sleep(10 * units.Day)
		m.callAsAdmin(t, http.MethodPost, "/store/upgrade", "")
		m.callAsAdmin(t, http.MethodGet, "/audit?since=2000-01-01T00:00:00+02:00", "")
		expectAfterPatrol("store-upgrade", "push")
		time.Sleep(79 * units.Day)
		expectAfterPatrol("store-upgrade", "push")
		time.Sleep(2 * units.Day)
		expectAfterPatrol("store-upgrade")
	})
}

package access_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/store/faulty"
)

func (n node) rotate(by access.Caller, old credential, lifetime time.Duration) (credential, error) {
	token, made, err := n.RotateToken(n.t.Context(), by, old.id, lifetime)
	if err != nil {
		return credential{}, err
	}
	return credential{id: made.ID, token: token}, nil
}

func (n node) mustRotate(by access.Caller, old credential, lifetime time.Duration) credential {
	n.t.Helper()
	successor, err := n.rotate(by, old, lifetime)
	must(n.t, err)
	return successor
}

func TestASuccessorOutlivesTheOldTokenButNotItsMakers(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, b node) {
		maker := a.newToken(admin, 0)
		old := a.newToken(a.caller(maker), 0)
		child := a.newToken(a.caller(old), 0)
		successor := a.mustRotate(a.caller(old), old, 0)
		b.allows("[write */*] []", old, successor)

		a.revoke(old.id)
		time.Sleep(settleTime)
		b.accepts(false, old, child)
		b.accepts(true, successor)
		wantCode(t, errorOf(b.rotate(admin, old, 0)), fault.Conflict, "was revoked")
		a.revoke(maker.id)
		a.accepts(false, successor)
	})
}

func TestRotationKeepsTheLimitsThatAMakerSet(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, _ node) {
		start := time.Now()
		maker := a.newToken(admin, 10*time.Hour)
		old := a.newToken(a.caller(maker), 2*time.Hour)
		time.Sleep(time.Hour)
		for name, test := range map[string]struct {
			by              access.Caller
			lifetime, hours time.Duration
		}{
			"itself":                 {a.caller(old), 0, 2},
			"itself, for longer":     {a.caller(old), 100 * time.Hour, 2},
			"its maker":              {a.caller(maker), 0, 3},
			"its maker, for longer":  {a.caller(maker), 100 * time.Hour, 10},
			"the admin, for longer":  {admin, 100 * time.Hour, 10},
			"the admin, for a while": {admin, 4 * time.Hour, 5},
		} {
			expires := a.caller(a.mustRotate(test.by, old, test.lifetime)).Expires()
			if expires.Sub(start).Round(time.Minute) != test.hours*time.Hour || expires.After(a.caller(maker).Expires()) {
				t.Errorf("rotated by %s, it expires after %v", name, expires.Sub(start))
			}
		}
	})
}

func TestNobodyGainsByRotatingAnothersToken(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, _ node) {
		a.addUsers("ana")
		following, wider := a.tokenFor(admin, "ana"), a.tokenFor(admin, "ana", "admin *")
		a.mustRotate(a.session("ana"), following, 0)
		wantCode(t, errorOf(a.rotate(a.session("ana"), wider, 0)), fault.Forbidden, "may rotate")
		wantCode(t, errorOf(a.rotate(a.session("ana"), a.issuerFor("ana", "*"), 0)), fault.Forbidden, "may rotate")
		wantCode(t, errorOf(a.rotate(a.caller(a.tokenFor(admin, "ana")), following, 0)), fault.Forbidden, "may rotate")
		wantCode(t, errorOf(a.rotate(a.caller(wider), following, 0)), fault.NotFound, "")
	})
}

func TestARevocationShowsEverySuccessorThatStillWorks(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, b node) {
		old := a.newToken(admin, 0)
		middle := a.mustRotate(a.caller(old), old, 0)
		last := a.mustRotate(a.caller(middle), middle, 0)
		a.revoke(middle.id)
		want := []access.ID{last.id}
		for range 7 {
			want = append(want, a.mustRotate(a.caller(last), last, 0).id)
		}
		wantCode(t, errorOf(a.rotate(a.caller(last), last, 0)), fault.Conflict, "revoke the old ones")

		revoked, err := b.RevokeToken(t.Context(), admin, old.id)
		must(t, err)
		got, err := b.Successors(t.Context(), revoked)
		if err != nil || !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Errorf("got %v and %v, want %v", got, err, want)
		}
	})
}

func TestARotationThatARevocationOvertakesFails(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, b node) {
		old := a.newToken(admin, 0)
		a.faults.SetPolicy(func(_ context.Context, call faulty.Call) faulty.Fault {
			if call.Op == faulty.Create && strings.HasPrefix(call.Key, keys.SuccessorIndexPrefix) {
				b.revoke(old.id)
			}
			return faulty.Fault{}
		})
		wantCode(t, errorOf(a.rotate(a.caller(old), old, 0)), fault.Conflict, "was revoked")
	})
}

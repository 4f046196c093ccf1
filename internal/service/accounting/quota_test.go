package accounting_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/repo/auditlog"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/landing"
	"github.com/refkeeper/refkeeper/internal/repo/lfs"
	"github.com/refkeeper/refkeeper/internal/repo/repotest"
	"github.com/refkeeper/refkeeper/internal/repo/upkeep"
	"github.com/refkeeper/refkeeper/internal/repo/usage"
	"github.com/refkeeper/refkeeper/internal/service/accounting"
)

func TestAQuotaRefusesOnlyGrowth(t *testing.T) {
	s := newServer(t)
	first := s.push("team/app", 40*kib)
	second := s.push("team/app", 40*kib)
	third := s.push("team/app", kib)
	large := noise(10 * kib)
	s.must(s.tryUpload("team/app", large))
	s.setQuota("Team/App.git", "50 KiB")
	app := s.open("team/app").Repo

	before := s.stored(app)
	s.refused(errorOf(s.tryPush("team/app", 1)), fault.OverQuota, "team/app uses 9", "of its quota of 50 KiB", "raise the quota")
	s.refused(s.tryUpload("team/app", "x"), fault.OverQuota)
	s.must(s.tryUpload("team/app", large))
	equal(s, "bytes after refusals", s.stored(app), before)

	s.must(s.submit("team/app", nil, protocol.Command{Ref: first.Ref, Old: first.New, New: second.New})[0])
	s.must(s.submit("team/app", nil, protocol.Command{Ref: first.Ref, Old: second.New})[0])
	commit := repotest.NewCommit(noise(40 * kib))
	verdicts := s.submit("team/app", commit.Objects(), protocol.Command{Ref: third.Ref, Old: third.New}, protocol.Command{Ref: "refs/heads/new", New: commit.ID})
	s.must(verdicts[0])
	s.refused(verdicts[1], fault.OverQuota)
	s.within("what the deletion brought in", s.stored(app)-before, 0, 4*kib)

	_, _, err := s.Maintenance.Compact(s.ctx, s.name("team/app"), false, upkeep.Request{})
	s.must(err)
	s.refused(errorOf(s.tryPush("team/app", 1)), fault.OverQuota, "is retained history")
	s.push("team/other", 100*kib)

	s.delete("team/app")
	s.must(errorOf(s.Lifecycle.Create(s.ctx, s.name("team/app"), object.SHA1, admin.Actor)))
	s.refused(errorOf(s.tryPush("team/app", 1)), fault.OverQuota)
	s.gc("team/app")
	s.push("team/app", 40*kib)
}

func TestAQuotaBindsLandingsButNotTheirRepeats(t *testing.T) {
	s := newServer(t)
	base := repotest.NewCommit("base")
	s.must(s.submit("team/app", base.Objects(), protocol.Command{Ref: "refs/heads/main", New: base.ID})[0])
	land := func(commit repotest.Commit, dryRun bool) error {
		request := &landing.Request{Target: "refs/heads/main", Source: commit.ID, Strategy: landing.Squash, Committer: object.Person{Name: "ana"}}
		data := bytes.NewReader(gittest.Pack(object.SHA1, commit.Objects()...))
		return errorOf(s.Receive.Land(s.ctx, s.name("team/app"), admin, object.SHA1, request, data, dryRun))
	}
	change := repotest.NewCommit("change", base.Object)
	s.setQuota("team", "0")
	s.refused(land(change, true), fault.OverQuota)
	s.refused(land(change, false), fault.OverQuota)
	s.must(errorOf(s.RemoveQuota(s.ctx, "team")))
	s.must(land(change, false))
	s.setQuota("team", "0")
	s.must(land(change, false))
}

func TestAQuotaBindsMovesAndCopies(t *testing.T) {
	s := newServer(t)
	content := noise(60 * kib)
	s.must(s.tryUpload("ana/big", content))
	s.push("ana/small", 30*kib)
	s.push("team/app", 30*kib)
	s.setQuota("team", "80KiB")
	s.setQuota("ana", "1KiB")
	s.setQuota("ana/small", "1KiB")

	s.refused(s.rename("ana/big", "team/big"), fault.OverQuota, "80 KiB")
	pointer := lfs.Pointer{OID: sha256.Sum256([]byte(content)), Size: int64(len(content))}
	s.refused(s.Upkeep.LFS.Copy(s.ctx, s.open("ana/big"), s.open("team/app"), pointer), fault.OverQuota)
	s.must(s.rename("ana/big", "ana/large"))
	s.must(s.rename("ana/small", "team/small"))
	s.push("team/small", kib) // The quota has stayed with the old name.
	s.refused(errorOf(s.tryPush("team/app", 20*kib)), fault.OverQuota)
	s.fork("ana/large", "team/fork")
}

func TestConcurrentPushesOnOneNodeStayWithinAQuota(t *testing.T) {
	const quota, size = 200 * kib, 10 * kib
	s := newServer(t)
	s.setQuota("team", fmt.Sprint(quota))
	var pushers sync.WaitGroup
	for i := range 8 {
		pushers.Go(func() {
			for range 5 {
				if _, err := s.tryPush(fmt.Sprint("team/", i), size); err != nil && !fault.Is(err, fault.OverQuota) {
					t.Error(err)
				}
			}
		})
	}
	pushers.Wait()
	s.flush()
	total := s.owners()["team"].Total()
	s.within("the total", total, size, quota)
	for total < quota-size-8*kib {
		s.push(fmt.Sprint("team/", total), size) // Estimates and refused pushes have left no room unusable.
		total = s.owners()["team"].Total()
	}
}

func TestNodesLearnOfQuotasAndOfEachOthersPushes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(t)
		other := s.peer()
		s.run()
		other.run()
		idle := other.cost(func() { time.Sleep(time.Minute + time.Millisecond) })
		equal(s, "calls in an idle minute", idle, int64(time.Minute/usage.PollInterval))

		s.setQuota("team", "100KiB")
		time.Sleep(usage.PollInterval)
		s.push("team/a", 60*kib)
		synctest.Wait()
		s.refused(errorOf(other.tryPush("team/b", 60*kib)), fault.OverQuota)

		s.push("free/app", kib)
		equal(s, "a total right after a push elsewhere", other.owners()["free"].Total(), 0)
		time.Sleep(7 * time.Second)
		equal(s, "the total 7 s later", other.owners()["free"].Total(), s.stored(s.open("free/app").Repo))

		s.must(errorOf(s.RemoveQuota(s.ctx, "team")))
		time.Sleep(usage.PollInterval)
		other.push("team/b", 60*kib)
	})
}

func TestAPushWithoutAQuotaMakesNoCallForUsage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(t)
		s.setQuota("limited", "1GiB")
		// A push leaves a read of the turns running in the background, which has to end before a count does.
		push := func(name string) {
			s.push(name, kib)
			synctest.Wait()
		}
		cost := func(name string) int64 {
			push(name)
			push(name)
			s.flush()
			return s.cost(func() { push(name) })
		}
		free, limited := cost("team/app"), cost("limited/app")
		s.Receive.Pusher.Usage = nil
		equal(s, "calls without a quota", free, cost("team/unmetered"))
		equal(s, "calls with one", limited, free+1)
	})
}

func TestQuotasThatCannotBeReadAreReported(t *testing.T) {
	for kind, harm := range map[string]func(server){
		"damaged": func(s server) { s.garble(keys.Quotas) },
		"lost":    func(s server) { s.lose(keys.Quotas) },
	} {
		t.Run(kind, func(t *testing.T) {
			s := newServer(t)
			s.setQuota("team", "1KiB")
			harm(s)
			_, _, err := s.meter().Quotas.List(s.ctx, "", 1)
			s.refused(err, fault.Damaged, "the quotas cannot be read", "repo repair --all")
			_, _, err = s.SetQuota(s.ctx, "other", "1KiB")
			s.refused(err, fault.Damaged)
			s.refused(errorOf(s.tryPush("team/app", kib)), fault.OverQuota)
			late := s.peer()
			equal(s, "a new node's log tells", strings.Contains(late.log.String(), "this node enforces no quota"), true)

			findings, err := s.meter().Inspect(s.ctx)
			s.must(err)
			equal(s, "findings", len(findings), 1)
			s.must(findings[0].Fix.Apply(s.ctx))
			s.must(late.meter().Quotas.Refresh(s.ctx))
			s.refused(errorOf(late.tryPush("team/app", kib)), fault.OverQuota)
		})
	}
}

func TestChangesToQuotasAreAudited(t *testing.T) {
	s := newServer(t)
	s.setQuota("team", "1KiB")
	s.setQuota("team/*", "1024")
	s.must(errorOf(s.RemoveQuota(s.ctx, "TEAM/")))
	s.refused(errorOf(s.RemoveQuota(s.ctx, "team")), fault.NotFound, "team has none")
	page, err := s.Node.Audit.Read(s.ctx, auditlog.Query{Limit: 10})
	s.must(err)
	actions := map[string]int{}
	for _, entry := range page.Entries {
		actions[entry.Event.Action+" "+entry.Event.Target+" "+entry.Event.Details["size"]]++
	}
	equal(s, "the entries", fmt.Sprint(actions), "map[quota-remove quota:team 1024:1 quota-set quota:team 1024:1]")
}

func TestBadQuotasAreRefused(t *testing.T) {
	s := newServer(t)
	for _, bad := range [][2]string{
		{"", "1GiB"}, {"*", "1GiB"}, {"team/a*", "1GiB"}, {"team/app/*", "1GiB"}, {"a/b/c", "1GiB"}, {"api", "1GiB"},
		{"team", ""}, {"team", "-1"}, {"team", "lots"}, {"team", "1,5GB"}, {"team", "99EiB"},
	} {
		_, _, err := s.SetQuota(s.ctx, bad[0], bad[1])
		s.refused(err, fault.BadRequest, "invalid")
	}
	s.refused(errorOf(s.Report(s.ctx, admin, accounting.Query{Name: "team/none"})), fault.NotFound)
}

package accounting_test

import (
	"context"
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/lss/disk/disktest"
	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/repo/upkeep"
	"github.com/refkeeper/refkeeper/internal/repo/usage"
	"github.com/refkeeper/refkeeper/internal/service/accounting"
	"github.com/refkeeper/refkeeper/internal/store/faulty"
	"github.com/refkeeper/refkeeper/internal/store/local"
	"github.com/refkeeper/refkeeper/internal/store/record"
	"github.com/refkeeper/refkeeper/internal/store/s3/s3test"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
)

var repositoryCount = flag.Int("usage.repositories", 400, "how many repositories the test of a page's cost makes")

func TestUsageIsWhatTheStoreHolds(t *testing.T) {
	s := newServer(t)
	s.push("Team/App", 50*kib)
	s.push("team/app", 50*kib)
	s.must(s.tryUpload("team/app", noise(200*kib)))
	app := s.open("team/app").Repo
	row := s.repositories()["Team/App"]
	equal(s, "the total", row.Total(), s.stored(app))
	equal(s, "LFS", row.LFS, 200*kib)
	s.within("packs", row.Packs, 100*kib, 105*kib)
	s.within("history", row.History, 1, 2*kib)

	_, _, err := s.Maintenance.Compact(s.ctx, s.name("team/app"), false, upkeep.Request{})
	s.must(err)
	s.within("history after a merge", s.owners()["team"].History, 100*kib, 110*kib)
	s.gc("team/app")
	equal(s, "history after a sweep", s.owners()["team"].History, 0)
	equal(s, "the owner's total", s.owners()["team"].Total(), s.stored(app))
}

func TestSharedBytesCountOnceForAsLongAsTheyAreHeld(t *testing.T) {
	s := newServer(t)
	s.push("team/app", 100*kib)
	s.must(s.tryUpload("team/app", noise(200*kib)))
	s.fork("team/app", "ana/app")
	source, fork := s.open("team/app").Repo, s.open("ana/app").Repo
	row := s.repositories()["ana/app"]
	s.within("the fork's total", row.Total(), 1, 2*kib)
	s.within("what the fork shares", row.Shared, 300*kib, 305*kib)
	equal(s, "the fork's LFS size", s.meter().LFSSizes(s.ctx, []*snapshot.Snapshot{s.open("ana/app")})[fork], 200*kib)

	s.delete("team/app")
	want := usage.Row{Name: "team/app", Deleted: true, Figures: usage.Figures{History: s.stored(source)}}
	equal(s, "the deleted source", s.repositories()["team/app"], want)
	s.gc("team/app")
	want.History = s.stored(source)
	equal(s, "the source just after it was emptied", s.repositories()["team/app"], want)
	s.within("what the emptied source holds", want.History, 300*kib, 310*kib)
	equal(s, "the emptied source", s.peer().repositories()["team/app"], want)
	equal(s, "its owner", s.owners()["team"].Figures, want.Figures)

	s.push("team/app", kib)
	equal(s, "the name's two repositories", s.repositories()["team/app"].Total(), s.stored(source, s.open("team/app").Repo))

	for _, name := range []string{"ana/app", "team/app"} {
		s.delete(name)
		s.gc(name)
		s.gc(name) // The first sweep of a fork releases its pin.
	}
	s.flush()
	equal(s, "rows", len(s.repositories())+len(s.owners()), 0)
	equal(s, "keys that a list must read", len(s.keys(keys.UsageListPrefix)), 0)
}

func TestAnotherNodeShowsAPushAtOnce(t *testing.T) {
	s := newServer(t)
	other := s.peer()
	const count = usage.MaxCatchUp + 2
	for i := range count {
		s.push(fmt.Sprint("team/", i), 10*kib)
	}
	page, err := other.Report(s.ctx, admin, accounting.Query{Limit: count})
	s.must(err)
	estimated := 0
	for _, row := range page.Rows {
		s.within("the packs of "+row.Name, row.Packs, 10*kib, 13*kib)
		if row.Estimated {
			estimated++
		}
	}
	equal(s, "rows", len(page.Rows), count)
	equal(s, "estimated rows", estimated, 2)

	s.must(s.tryUpload("team/0", noise(kib)))
	equal(s, "LFS, by name", other.report(accounting.Query{Name: " Team/0.git "})["team/0"].LFS, kib)
}

func TestThePatrolMendsAMoveAfterACrashAtAnyWrite(t *testing.T) {
	for crashAt, crashed := 1, true; crashed; crashAt++ {
		s := newServer(t)
		s.push("old/app", kib)
		s.flush()
		s.must(s.rename("old/app", "new/app"))
		writes := 0
		s.faults.SetPolicy(func(_ context.Context, call faulty.Call) faulty.Fault {
			if call.Op == faulty.Swap || call.Op == faulty.Create || call.Op == faulty.Delete {
				writes++
				if writes == crashAt {
					return faulty.Fault{Outcome: faulty.Refused, Crash: true}
				}
			}
			return faulty.Fault{}
		})
		crashed = s.meter().Flush(s.ctx) != nil
		equal(s, "some write failed", crashed || crashAt > 1, true)

		s = s.peer()
		s.patrol()
		owners := s.owners()
		equal(s, fmt.Sprint("owners after a crash at write ", crashAt), len(owners), 1)
		equal(s, "the new owner's total", owners["new"].Total(), s.stored(s.open("new/app").Repo))
	}
}

func TestThePatrolRebuildsTheIndex(t *testing.T) {
	s := newServer(t)
	s.push("team/app", kib)
	s.must(s.tryUpload("team/art", noise(kib)))
	s.flush()
	want := s.owners()["team"]
	for _, key := range append(s.keys(keys.UsagePrefix), s.keys(keys.UsageListPrefix)...) {
		if strings.HasPrefix(key, keys.UsagePrefix) {
			s.garble(key)
			s.patrol()
			equal(s, "after damage to "+key, s.owners()["team"], want)
		}
		s.lose(key)
		s.must(s.shared.Delete(s.ctx, key))
		s.patrol()
		equal(s, "after the loss of "+key, s.owners()["team"], want)
	}
}

func TestARepairRemovesAnEntryThatNoMeasurementFinds(t *testing.T) {
	s := newServer(t)
	s.push("old/app", kib)
	s.flush()
	s.must(s.rename("old/app", "new/app"))
	findings, err := s.meter().Inspect(s.ctx)
	s.must(err)
	equal(s, "findings while the move is queued", len(findings), 0)

	s.lose(s.keys(keys.UsagePrefix + "filed/")[0])
	s.patrol()
	findings, err = s.meter().Inspect(s.ctx)
	s.must(err)
	equal(s, "findings", len(findings), 1)
	s.must(findings[0].Fix.Apply(s.ctx))
	equal(s, "the former owner", s.owners()["old"], usage.Row{})
}

func TestAStoreThatTakesNoWritesStillReports(t *testing.T) {
	s := newServer(t)
	s.push("team/app", kib)
	s.faults.SetPolicy(func(_ context.Context, call faulty.Call) faulty.Fault {
		if call.Op == faulty.Swap {
			return faulty.Fault{Outcome: faulty.Refused}
		}
		return faulty.Fault{}
	})
	equal(s, "the total", s.repositories()["team/app"].Total(), s.stored(s.open("team/app").Repo))
}

func TestFormat1HasUsageByRepositoryAndNoIndex(t *testing.T) {
	memory := storetest.NewMemory()
	if err := census.RaiseFormat(t.Context(), memory, manifest.Version1); err != nil {
		t.Fatal(err)
	}
	s := start(t, memory)
	equal(s, "the format", s.Registry.Version(), manifest.Version1)
	s.push("team/app", kib)
	s.must(s.tryUpload("team/app", noise(kib)))
	app := s.open("team/app")
	s.patrol()
	equal(s, "the total", s.repositories()["team/app"].Total(), s.stored(app.Repo))
	equal(s, "the LFS size", s.meter().LFSSizes(s.ctx, []*snapshot.Snapshot{app})[app.Repo], kib)
	s.refused(errorOf(s.Report(s.ctx, admin, accounting.Query{ByOwner: true, Limit: 1})), fault.Conflict, "store upgrade")
	_, _, err := s.SetQuota(s.ctx, "team", "1GiB")
	s.refused(err, fault.Conflict, "store upgrade")
	equal(s, "new keys", len(s.keys("usage"))+len(s.keys(keys.Quotas))+len(s.keys(record.WitnessPrefix+"usage")), 0)
}

func TestListsHaveEveryNameOnMinIO(t *testing.T) {
	s := start(t, s3test.MinIO(t).Bucket(t).Open(t))
	owners := []string{"team", "team-1", "team-10", "team-2", "team.x", "teams", strings.Repeat("z", 100)}
	for _, owner := range owners {
		s.must(errorOf(s.Lifecycle.Create(s.ctx, s.name(owner+"/app"), object.SHA1, admin.Actor)))
	}
	s.flush()
	after := ""
	for _, want := range owners {
		page, err := s.meter().OwnerNames(s.ctx, "", after, 1)
		s.must(err)
		equal(s, "the owner after "+after, strings.Join(page, " "), want)
		after = want
	}
	for after, want := range map[string]int{"..": 7, "a/../b": 7, "team/": 2, strings.Repeat("y", 300): 1} {
		equal(s, "the owners after "+after, len(s.report(accounting.Query{ByOwner: true, After: after})), want)
		s.must(errorOf(s.meter().EmptiedNames(s.ctx, "..", after[:min(len(after), 210)], 1)))
	}
}

func TestAPageCostsAPage(t *testing.T) {
	const limit, constant, smallOwners = 20, 8, 60
	embedded, err := local.OpenFS(disktest.New()) // Unlike the store in memory, it lists a prefix without reading every key.
	disktest.Must(t, err)
	t.Cleanup(func() { disktest.Must(t, embedded.Close()) })
	s := start(t, embedded)
	s.must(parallel.Range(s.ctx, 4, *repositoryCount, func(ctx context.Context, i int) error {
		name := fmt.Sprint("big/", i)
		if i < smallOwners {
			name = fmt.Sprint("small", i, "/app")
		}
		if i%10_000 == 9_999 {
			if err := s.meter().Flush(ctx); err != nil {
				return err
			}
		}
		return errorOf(s.Lifecycle.Create(ctx, s.name(name), object.SHA1, admin.Actor))
	}))
	s.flush()
	for _, query := range []accounting.Query{{}, {Name: "big", After: "big/2"}, {After: "c"}, {ByOwner: true}} {
		cold := s.peer()
		query.Limit = limit
		var page accounting.Page
		calls := cold.cost(func() {
			var err error
			page, err = cold.Report(s.ctx, admin, query)
			s.must(err)
		})
		t.Logf("%+v: %d calls", query, calls)
		equal(s, "rows", len(page.Rows), limit)
		s.within(fmt.Sprintf("the calls of %+v", query), calls, 1, 3*limit+constant)
		if query.ByOwner {
			s.within("the total of big", page.Rows[0].Total(), int64(*repositoryCount-smallOwners)*50, int64(*repositoryCount)*500)
		}
	}
}

package server_test

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/lss/disk/disktest"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/cache"
	"github.com/refkeeper/refkeeper/internal/repo/catalogue"
	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/service/backup"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/faulty"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
)

func catalogueKeys(t *testing.T, s store.Store, prefix string) (found []string) {
	t.Helper()
	for entry, err := range s.List(t.Context(), keys.CataloguePrefix+prefix) {
		disktest.Must(t, err)
		found = append(found, entry.Key)
	}
	slices.Sort(found)
	return found
}

// faultInCatalogue injects a fault into one kind of call for the catalogue's keys.
func faultInCatalogue(op faulty.Op, fault faulty.Fault) faulty.Policy {
	return func(_ context.Context, call faulty.Call) faulty.Fault {
		if call.Op == op && strings.HasPrefix(call.Key, keys.CataloguePrefix) {
			return fault
		}
		return faulty.Fault{}
	}
}

func TestALateRemovalDoesNotHideARepositoryThatIsPublicAgain(t *testing.T) {
	s := faulty.New(storetest.NewMemory(), func() {})
	m := startNode(t, s)
	m.createRepos(t, "team/app")
	m.setPublic(t, "team/app", true)
	arrive := make(chan struct{})
	s.SetPolicy(faultInCatalogue(faulty.Delete, faulty.Fault{Outcome: faulty.Late, Pause: func() { <-arrive }}))
	m.setPublic(t, "team/app", false)
	stranger := m.tokenFor(t, "bo", "read", "other/*")
	m.expectListed(t, stranger, "/repos?")

	m.setPublic(t, "team/app", true)
	close(arrive)
	disktest.Must(t, s.Close()) // This waits for the removal.
	m.expectListed(t, stranger, "/repos?", "team/app")
	if stored := catalogueKeys(t, s, "public/"); len(stored) != 1 {
		t.Errorf("the public set has %q", stored)
	}
}

func TestAChangeIsNotPublishedWithoutItsEntries(t *testing.T) {
	s := faulty.New(storetest.NewMemory(), func() {})
	m := startNode(t, s)
	s.SetPolicy(faultInCatalogue(faulty.Create, faulty.Fault{Outcome: faulty.Refused}))
	created := m.callAPI("token", http.MethodPost, "/repos", `{"name":"team/app"}`)
	found := m.callAPI("token", http.MethodGet, "/repos/team/app", "")
	if created.status != http.StatusServiceUnavailable || found.status != http.StatusNotFound {
		t.Errorf("the creation got %v, and then a read got %v", created, found)
	}
}

func TestThePatrolAndARepairMendMissingAndStaleEntries(t *testing.T) {
	for title, mend := range map[string]func(*testing.T, testNode){
		"the patrol": func(t *testing.T, m testNode) {
			_, err := m.Upkeep.PatrolOnce(t.Context())
			disktest.Must(t, err)
		},
		"a repair": func(t *testing.T, m testNode) { m.callAsAdmin(t, http.MethodPost, "/repair", "{}") },
	} {
		t.Run(title, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := faulty.New(storetest.NewMemory(), func() {})
				m := startNode(t, s)
				m.createRepos(t, "team/deleted", "team/lost")
				s.SetPolicy(faultInCatalogue(faulty.Delete, faulty.Fault{Outcome: faulty.Refused}))
				m.callAsAdmin(t, http.MethodDelete, "/repos/team/deleted", "")
				s.StopFaults()
				m.expectListed(t, "token", "/repos?", "team/lost")
				disktest.Must(t, s.Delete(t.Context(), catalogueKeys(t, s, "live/team._/lost")[0]))
				time.Sleep(time.Hour)

				check := func() string { return m.sendWithToken("token", http.MethodPost, "/api/v1/check").Body.String() }
				if found := check(); !strings.Contains(found, "lacks catalogue/live/team._/lost") || !strings.Contains(found, "still has catalogue/live/team._/deleted") {
					t.Errorf("the check found %s", found)
				}
				mend(t, m)
				m.expectListed(t, "token", "/repos?", "team/lost")
				m.expectListed(t, "token", "/repos?deleted=true&", "team/deleted")
				if found := check(); strings.Contains(found, "catalogue") || len(catalogueKeys(t, s, "live/")) != 1 {
					t.Errorf("the live set has %q, and the check found %s", catalogueKeys(t, s, "live/"), found)
				}
			})
		})
	}
}

func TestVisitsOfThePatrolShareOneListingOfTheCatalogue(t *testing.T) {
	s := &readCounter{Store: storetest.NewMemory()}
	m := startNode(t, s)
	m.createRepos(t, "team/a", "team/b", "team/c")
	listed, _, err := m.Repos.List(t.Context(), repo.ListQuery{Reader: access.Caller{Admin: true}.Reader(), Limit: 3})
	disktest.Must(t, err)
	s.reads.Store(0)
	for _, l := range listed {
		disktest.Must(t, m.Catalogue.Visit(t.Context(), l.Snapshot))
	}
	if len(listed) != 3 || s.reads.Load() != 1 {
		t.Errorf("%d visits made %d store calls", len(listed), s.reads.Load())
	}
}

func TestAnUpgradedStoreIsListedWholeBeforeAndAfterItsRebuild(t *testing.T) {
	s := storetest.NewMemory()
	disktest.Must(t, census.RaiseFormat(t.Context(), s, manifest.Version1))
	m := startNode(t, s)
	unaware := startNode(t, s)
	m.createRepos(t, "team/app", "team/damaged", "team/deleted")
	m.callAsAdmin(t, http.MethodDelete, "/repos/team/deleted", "")
	m.callAsAdmin(t, http.MethodPost, "/repos/team/deleted/gc", `{"retain":"1h"}`)
	damaged, err := m.Repos.Open(t.Context(), nameOf("team/damaged"))
	disktest.Must(t, err)
	s.Lose(damaged.Repo.PointerKey())
	if stored := catalogueKeys(t, s, ""); len(stored) > 0 {
		t.Errorf("a store of format 1 has %q", stored)
	}
	expect := func(names ...string) {
		t.Helper()
		m.expectListed(t, "token", "/repos?", names...)
		if all := m.listAll(t, "token", "/repos?", 10); all[0].Error != "" || all[1].Error == "" {
			t.Errorf("only the second should have an error: %+v", all)
		}
		if deleted := m.listAll(t, "token", "/repos?deleted=true&", 10); deleted[len(deleted)-1].DeletedBy != "admin" {
			t.Errorf("the deleted repositories are %+v", deleted)
		}
	}
	expect("team/app", "team/damaged")
	_, err = m.Upkeep.Upgrade(t.Context())
	disktest.Must(t, err)
	expect("team/app", "team/damaged")

	disktest.Must(t, m.Catalogue.RebuildIfIncomplete(t.Context()))
	if complete, err := catalogue.IsComplete(t.Context(), s); !complete {
		t.Fatal("the catalogue is incomplete: ", err)
	}
	if unaware.Registry.Version() != manifest.Version1 {
		t.Fatal("the other node has noticed the upgrade")
	}
	unaware.createRepos(t, "team/late")
	expect("team/app", "team/damaged", "team/late")
}

func TestACopyIsListedWholeThoughItsCatalogueWasComplete(t *testing.T) {
	src, dst := storetest.NewMemory(), storetest.NewMemory()
	m := startNode(t, src)
	scratch, err := cache.Open(t.TempDir(), 1<<20)
	disktest.Must(t, err)
	defer scratch.Close()
	var names []string
	for _, name := range []string{"team/first", "team/second"} {
		names = append(names, name)
		m.createRepos(t, name)
		_, err := backup.Copy(t.Context(), src, dst, backup.Options{Scratch: scratch, Progress: io.Discard})
		disktest.Must(t, err)
		standby := startNode(t, dst)
		standby.expectListed(t, "token", "/repos?", names...)
		disktest.Must(t, standby.Catalogue.RebuildIfIncomplete(t.Context()))
		standby.expectListed(t, "token", "/repos?", names...)
		if stored := catalogueKeys(t, dst, "live/"); len(stored) != len(names) {
			t.Errorf("the live set has %q", stored)
		}
	}
}

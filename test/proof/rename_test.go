package proof

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/store/faulty"
	"github.com/refkeeper/refkeeper/test/proof/refdb"
)

const (
	newName   = "other/project"
	thirdName = "other/third"
)

// holdClaimed stops a rename that has claimed its new name, and has not yet published it.
func (p *scriptedNode) holdClaimed() *hold { return p.hold(faulty.Flush, "") }

// leadsTo requires that, on both nodes, a name leads to the repository whose current name is want, or to none if that is empty.
func (s *script) leadsTo(name, want string) {
	s.t.Helper()
	for _, node := range []*scriptedNode{s.a, s.b} {
		if got := node.currentName(name); got != want {
			s.t.Fatalf("%s leads to %q, want %q", name, got, want)
		}
	}
}

func (p *scriptedNode) currentName(name string) string {
	p.script.t.Helper()
	view, err := p.opener(context.Background(), name)()
	if errors.Is(err, repo.ErrNotFound) {
		return ""
	}
	p.script.must(err)
	return view.Name
}

func TestFormerNamesLeadToTheRepositoryUntilTheyAreTaken(t *testing.T) {
	s := newScript(t)
	s.must(s.a.rename(project, newName))
	s.must(s.b.rename(newName, thirdName))
	s.leadsTo(project, thirdName)
	s.leadsTo(newName, thirdName)

	s.must(s.a.rename(thirdName, project))
	s.leadsTo(thirdName, project)
	s.must(s.a.create(newName))
	s.leadsTo(newName, newName)
	s.want(project, refdb.Refs{main: s.base.id()})

	s.must(s.a.delete(newName))
	s.leadsTo(newName, "") // The redirect does not come back.
	s.must(s.b.delete(project))
	wantError(t, s.a.update(thirdName, refdb.Command{Ref: main, New: s.base.id()}, s.base.all()...), "was in use before")
}

func TestRenameOntoADeletedRepositorysName(t *testing.T) {
	s := newScript(t)
	old := s.b.pushCommit(newName, main, object.None)
	s.must(s.b.delete(newName))
	s.must(s.a.rename(project, newName))
	wantError(t, s.b.undelete(newName, newName), "--as")

	// The former name now lists both, and only the deleted one is swept or undeleted through it.
	s.must(s.a.rename(newName, thirdName))
	before, err := s.a.open(thirdName)
	s.must(err)
	s.must(s.b.sweep(newName, 1<<62))
	wantError(t, s.b.sweep(project, 0), "not found")
	if after, _ := s.a.open(thirdName); after.Seq != before.Seq {
		t.Errorf("a sweep of a former name moved the repository from change %d to %d", before.Seq, after.Seq)
	}
	s.must(s.b.undelete(newName, newName))
	s.want(newName, refdb.Refs{main: old.id()})

	s.must(s.a.delete(thirdName))
	wantError(t, s.b.undelete(project, project), "not found")
	s.must(s.b.undelete(thirdName, thirdName))
	s.leadsTo(project, thirdName)
}

func TestAClaimedNameIsTakenOnlyAfterTheRenameIsCancelled(t *testing.T) {
	takers := map[string]func(*script) error{
		"create": func(s *script) error { return s.b.create(newName) },
		"push":   func(s *script) error { return s.b.checkService(newName) },
		"rename": func(s *script) error { return errors.Join(s.b.create(thirdName), s.b.rename(thirdName, newName)) },
	}
	for name, take := range takers {
		t.Run(name, func(t *testing.T) {
			s := newScript(t)
			claimed := s.a.holdClaimed()
			result := claimed.during(func() error { return s.a.rename(project, newName) })
			s.leadsTo(newName, "")
			s.must(take(s))
			claimed.release()
			wantError(t, result(), "already exists")
			s.leadsTo(project, project)
		})
	}
}

func TestARenameBackStopsACreationThatFoundTheNameFree(t *testing.T) {
	s := newScript(t)
	s.must(s.b.rename(project, newName))
	taking := s.a.hold(faulty.Swap, "names/"+project)
	result := taking.during(func() error { return s.a.create(project) })
	s.must(s.b.rename(newName, project))
	taking.release()
	wantError(t, result(), "already exists")
}

func TestARenameDoesNotRelyOnAnothersIntent(t *testing.T) {
	s := newScript(t)
	claimed := s.a.holdClaimed()
	first := claimed.during(func() error { return s.a.rename(project, newName) })
	s.must(s.b.create(newName))
	s.must(s.b.delete(newName))
	claiming := s.b.hold(faulty.Swap, "names/"+newName)
	second := claiming.during(func() error { return s.b.rename(project, newName) })
	claimed.release()
	s.must(first())
	claiming.release()
	s.must(second())
	s.leadsTo(project, newName)
}

func TestARenameStopsAFirstPushThatHasReservedTheName(t *testing.T) {
	s := newScript(t)
	w := s.objects.commit()
	swap := s.a.holdSwap()
	result := swap.during(func() error { return s.a.update(newName, refdb.Command{Ref: topic, New: w.id()}, w.all()...) })
	s.must(s.b.rename(project, newName))
	swap.release()
	s.must(result())
	s.want(newName, refdb.Refs{main: s.base.id(), topic: w.id()})
}

func TestARenameLosesToADeletionOrAnotherRename(t *testing.T) {
	rivals := map[string]func(*script) error{
		"not found":         func(s *script) error { return s.b.delete(project) },
		"renamed meanwhile": func(s *script) error { return s.b.rename(project, thirdName) },
	}
	for refusal, rival := range rivals {
		t.Run(refusal, func(t *testing.T) {
			s := newScript(t)
			claimed := s.a.holdClaimed()
			result := claimed.during(func() error { return s.a.rename(project, newName) })
			s.must(rival(s))
			claimed.release()
			wantError(t, result(), refusal)
			s.leadsTo(newName, "")
			s.b.pushCommit(newName, main, object.None) // No repository ever had the name, so a push creates one.
		})
	}
}

func TestAQueuedChangeIsRefusedAfterARename(t *testing.T) {
	s := newScript(t)
	swap := s.a.holdSwap()
	result := swap.during(func() error { return s.a.delete(project) })
	s.must(s.b.rename(project, newName))
	swap.release()
	wantError(t, result(), "renamed meanwhile")
}

func TestAQueuedPushFollowsItsRepositoryAndNeverItsName(t *testing.T) {
	for _, taken := range []bool{false, true} {
		t.Run(fmt.Sprint("taken=", taken), func(t *testing.T) {
			s := newScript(t)
			w := s.objects.commit()
			swap := s.a.holdSwap()
			result := swap.during(func() error { return s.a.update(project, refdb.Command{Ref: topic, New: w.id()}, w.all()...) })
			time.Sleep(2 * time.Millisecond) // Manifests have times in milliseconds.
			s.must(s.b.rename(project, newName))
			if !taken {
				swap.release()
				s.must(result())
				s.want(newName, refdb.Refs{main: s.base.id(), topic: w.id()})
				return
			}
			s.must(s.b.create(project))
			swap.release()
			wantError(t, result(), "renamed meanwhile")
			s.want(project, nil)
			s.want(newName, refdb.Refs{main: s.base.id()})
		})
	}
}

func TestAnOutdatedNodePushesToTheNamesNewRepository(t *testing.T) {
	s := newScript(t)
	s.leadsTo(project, project)
	s.must(s.b.rename(project, newName))
	s.must(s.b.create(project))
	w := s.a.pushCommit(project, topic, object.None)
	s.want(newName, refdb.Refs{main: s.base.id()})
	if seen, err := s.b.listRefs(project); err != nil || seen.Refs[topic] != w.id() {
		t.Errorf("the new repository has %s, %v", seen, err)
	}
}

func TestOpeningCostsTheSameAfterARename(t *testing.T) {
	s := newScript(t)
	coldAndWarm := func(name string) (calls [2]int) {
		node := s.startNode(t.TempDir())
		defer node.stop()
		count := func() int {
			return node.countCalls(faulty.Load, "names/") + node.countCalls(faulty.Load, "repos/") + node.countCalls(faulty.Open, "repos/")
		}
		for i := range calls {
			before := count()
			node.currentName(name)
			calls[i] = count() - before
		}
		return calls
	}
	before := coldAndWarm(project)
	s.must(s.b.rename(project, newName))
	if current, former := coldAndWarm(newName), coldAndWarm(project); before != [2]int{3, 1} || current != before || former != [2]int{3, 2} {
		t.Errorf("a cold and a warm open took %v calls before the rename, %v by the new name, and %v by the former", before, current, former)
	}
}

// The new name is a deleted repository's, which gives a rename the most steps.
func TestCrashAtEveryCallOfARename(t *testing.T) {
	sequels := map[string]func(s *script, done bool){
		"repeat": func(s *script, done bool) {
			if !done {
				s.must(s.b.rename(project, newName))
			}
			s.want(newName, refdb.Refs{main: s.base.id()})
		},
		"undelete": func(s *script, done bool) {
			if err := s.b.undelete(newName, newName); done != errors.Is(err, repo.ErrExists) || !done && err != nil {
				s.t.Errorf("done is %v, and the undelete returned %v", done, err)
			}
		},
	}
	for name, sequel := range sequels {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for call, crashed := 0, true; crashed && !t.Failed(); call++ {
				t.Run(fmt.Sprint("call ", call), func(t *testing.T) {
					s := newSerialScript(t)
					s.must(errors.Join(s.b.create(newName), s.b.delete(newName)))
					s.a.connection.SetPolicy(crashAfter(call))
					err := s.a.rename(project, newName)
					crashed = s.a.connection.Crashed()
					s.a.stop()
					done := s.b.currentName(project) == newName
					if !done && (err == nil || !crashed) || done != (s.b.currentName(newName) == newName) {
						t.Fatalf("the rename returned %v, and the old name leads to %q", err, s.b.currentName(project))
					}
					if round, err := s.b.Upkeep.PatrolOnce(t.Context()); err != nil || round.Damaged > 0 {
						t.Errorf("the patrol found %+v, %v", round, err)
					}
					sequel(s, done)
				})
			}
		})
	}
}

package gate

import (
	"net/http"
	"testing"
)

// team is a repository whose branch stage is one commit away from main.
type team struct {
	admin, ann, bob, eve user
	base                 string
}

func newTeam(t *testing.T) team {
	admin := newSharedRepository(t)
	base := admin.git.Run("rev-parse", "HEAD")
	admin.branchOff(base, "stage")
	return team{admin, admin.issue("ann"), admin.issue("bob"), admin.issue("eve"), base}
}

func (m team) requireApproval() { m.admin.run("protect", "main", "--require-approvals", "1") }

// copyBranch has u point a new branch at the tip of another.
func (u user) copyBranch(from, to string) {
	u.t.Helper()
	u.git.Run("fetch", u.GitURL(), from)
	u.push("FETCH_HEAD:refs/heads/" + to)
}

// isAnnsWork requires that ann cannot approve a branch onto main, and that eve can.
func (m team) isAnnsWork(branch, source string) {
	m.ann.t.Helper()
	m.ann.hasOwnWork(true, branch, source)
	contains(m.ann.t, m.admin.land(branch, "main", "merge", http.StatusForbidden), "ann pushed some of this work")
	m.eve.hasOwnWork(false, branch, source)
	m.admin.land(branch, "main", "merge", http.StatusCreated)
}

func TestCopiesOfOwnWork(t *testing.T) {
	t.Parallel()
	// Each way starts from the branch topic, where a commit of bob's lies on one of ann's. It leaves a branch copy.
	ways := map[string]func(m team, anns string){
		"another ref": func(m team, anns string) { m.bob.push(anns + ":refs/heads/copy") },
		"sent again": func(m team, anns string) {
			m.ann.push(":topic") // git now takes the commit for missing on the server.
			m.bob.push(anns + ":refs/heads/copy")
		},
		"squash": func(m team, _ string) {
			m.bob.land("topic", "stage", "squash", http.StatusCreated)
			m.bob.copyBranch("stage", "copy")
		},
		"cherry-pick": func(m team, anns string) { m.bob.run("cherry-pick", anns, "--new-branch", "copy") },
		"the first of two picks": func(m team, anns string) {
			m.bob.run("cherry-pick", anns, "topic", "--new-branch", "both")
			m.bob.run("cherry-pick", "both~1", "--new-branch", "copy")
		},
		"cherry-pick of a merge": func(m team, _ string) {
			m.bob.land("topic", "stage", "merge", http.StatusCreated)
			m.bob.run("cherry-pick", "stage", "--new-branch", "copy")
		},
	}
	for name, makeCopy := range ways {
		for when, ruleIsFirst := range map[string]bool{"under the rule": true, "pushed before the rule": false} {
			t.Run(name+", "+when, func(t *testing.T) {
				t.Parallel()
				m := newTeam(t)
				if ruleIsFirst {
					m.requireApproval()
				}
				anns := m.ann.branchOff(m.base, "topic")
				m.bob.work("topic")
				if !ruleIsFirst {
					m.requireApproval()
				}
				makeCopy(m, anns)
				m.isAnnsWork("copy", "")
			})
		}
	}
}

func TestTheLogShowsASquashOfASquash(t *testing.T) {
	t.Parallel()
	m := newTeam(t)
	m.admin.branchOff(m.base, "next")
	m.ann.branchOff(m.base, "topic")
	m.bob.work("topic")
	m.eve.land("topic", "stage", "squash", http.StatusCreated)
	m.eve.land("stage", "next", "squash", http.StatusCreated)
	m.requireApproval()
	m.bob.copyBranch("next", "copy")
	m.isAnnsWork("copy", "")
}

func TestTheRecordOfASquashOutlastsTheLogAndTheSource(t *testing.T) {
	t.Parallel()
	m := newTeam(t)
	m.requireApproval()
	m.ann.branchOff(m.base, "topic")
	m.bob.land("topic", "stage", "squash", http.StatusCreated)
	m.ann.push(":topic")
	m.admin.run("gc", "--retain", "0s")
	m.isAnnsWork("stage", "")
}

func TestANamedForkIsAlwaysSearched(t *testing.T) {
	t.Parallel()
	m := newTeam(t)
	m.admin.push(m.base + ":refs/heads/copy")
	fork := m.ann.fork()
	fork.branchOff(m.base, "copy")
	m.bob.run("merge", "copy", "--into", "copy", "--strategy", "ff", "--source-repository", fork.Name)
	m.requireApproval()
	m.bob.copyBranch("copy", "again")
	m.isAnnsWork("copy", fork.Name)
}

func TestALandingRecordsWhoPushedToTheFork(t *testing.T) {
	t.Parallel()
	for _, strategy := range []string{"ff", "merge", "squash", "rebase"} {
		t.Run(strategy, func(t *testing.T) {
			t.Parallel()
			m := newTeam(t)
			m.requireApproval()
			m.admin.push(m.base + ":refs/heads/ff")
			fork := m.ann.fork()
			fork.branchOff(m.base, "topic")
			bobInFork := m.bob
			bobInFork.Name = fork.Name
			bobInFork.work("topic")
			target := "stage"
			if strategy == "ff" {
				target = "ff"
			}
			m.bob.run("merge", "topic", "--into", target, "--strategy", strategy, "--source-repository", fork.Name)
			fork.run("delete", "--yes")
			m.isAnnsWork(target, "")
		})
	}
}

func TestBuildingOnACommitInAForkDoesNotMakeItOwnWork(t *testing.T) {
	t.Parallel()
	m := newTeam(t)
	m.bob.branchOff(m.base, "topic")
	fork := m.ann.fork()
	fork.work("later")
	m.ann.hasOwnWork(false, "topic", fork.Name)
}

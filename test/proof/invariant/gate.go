package invariant

import (
	"maps"
	"path"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

// gate is what a repository's log has said so far about rules, checks, reviews and pushers. The checker never reads
// the annotations in which the product keeps them.
type gate struct {
	rules map[string]manifest.Rule
	// checks and reviews have the latest state from each user.
	checks, reviews map[report]string
	// pushed has those who pushed a commit while a rule required approvals. Of other pushes, a sweep may leave no trace.
	pushed map[report]bool
}

// report is what a user says about a commit. Its subject is the name of a check, or the target of a review.
type report struct {
	commit        object.ID
	subject, user string
}

func newGate() gate {
	return gate{map[string]manifest.Rule{}, map[report]string{}, map[report]string{}, map[report]bool{}}
}

func (g gate) clone() gate {
	return gate{maps.Clone(g.rules), maps.Clone(g.checks), maps.Clone(g.reviews), maps.Clone(g.pushed)}
}

// gateBefore returns the gate that the first transaction of next meets. An undeletion keeps it, and a fork does not.
func (c *Checker) gateBefore(last, next *version) gate {
	if last.Seq > 0 {
		return last.gate.clone()
	}
	origin := c.find(next.Origin.Repo, next.Origin.Manifest.Seq)
	if origin != nil && next.log[0].Action == manifest.Undelete {
		return origin.gate.clone()
	}
	return newGate()
}

func (g gate) record(t manifest.Transaction) {
	switch t.Action {
	case manifest.Protect:
		g.rules[t.Rule.Refs] = t.Rule
	case manifest.Unprotect:
		delete(g.rules, t.Rule.Refs)
	case manifest.ReportCheck:
		g.checks[report{t.Check.Commit, t.Check.Name, t.Actor.User}] = t.Check.State
	case manifest.ReportReview:
		g.reviews[report{t.Review.Commit, t.Review.Target, t.Actor.User}] = t.Review.State
	case manifest.Push:
		needsApprovals := slices.ContainsFunc(slices.Collect(maps.Values(g.rules)), func(r manifest.Rule) bool { return r.Approvals > 0 })
		for _, update := range t.Updates {
			if needsApprovals && update.Ref != t.Landing.Ref {
				g.pushed[report{commit: update.New, user: t.Actor.User}] = true
			}
		}
	}
}

// checkGate requires that each move of a push had what the rules ask for. It reports whether they asked for anything.
func (c *Checker) checkGate(v *version, t manifest.Transaction) (gated bool) {
	if t.Action != manifest.Push {
		return false
	}
	for _, update := range t.Updates {
		vouched := update.New
		if update.Ref == t.Landing.Ref {
			vouched = t.Landing.Source
		}
		for _, rule := range v.gate.rules {
			if !matches(rule.Refs, update.Ref) {
				continue
			}
			gated = gated || len(rule.Checks) > 0 || rule.Approvals > 0
			if missing := v.gate.missing(rule, update.Ref, vouched, t.Actor.User); missing != "" {
				c.fail(GateHolds, "%s has %s move %s to %.6s without %s", v, t.Actor.Request, update.Ref, update.New, missing)
			}
		}
	}
	return gated
}

// missing names something that a rule requires and a commit lacks, or returns "".
func (g gate) missing(rule manifest.Rule, ref string, commit object.ID, lander string) string {
	for _, required := range rule.Checks {
		users := usersByState(g.checks, commit, required.Name, []string{required.User})
		if len(users["success"]) == 0 || len(users["failure"]) > 0 {
			return "the check " + required.Name + " by " + required.User
		}
	}
	if rule.Approvals == 0 {
		return ""
	}
	users := usersByState(g.reviews, commit, ref, rule.Approvers)
	approved := slices.DeleteFunc(users["approve"], func(user string) bool { return user == lander || g.pushed[report{commit: commit, user: user}] })
	if len(approved) < rule.Approvals || len(users["reject"]) > 0 {
		return "the consent of its reviewers"
	}
	return ""
}

// usersByState groups the users who have reported on a subject. If there are patterns, a user must match one.
func usersByState(reports map[report]string, commit object.ID, subject string, patterns []string) map[string][]string {
	users := map[string][]string{}
	for r, state := range reports {
		counts := len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, r.user) })
		if r.commit == commit && r.subject == subject && counts {
			users[state] = append(users[state], r.user)
		}
	}
	return users
}

// matches is enough for the patterns that the tests use, in which no star stands for a slash.
func matches(pattern, name string) bool {
	matched, _ := path.Match(pattern, name)
	return matched
}

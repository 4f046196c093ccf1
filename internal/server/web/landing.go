package web

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/glob"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/repo/format/annotation"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/gate"
	"github.com/refkeeper/refkeeper/internal/service/contents"
)

// previewTimeout is how long the compare page waits to learn about conflicts. It is longer than a trial
// merge may take, so that one which is given up gets cached.
const previewTimeout = 12 * time.Second

// landingPanel is the part of the compare page that says whether a commit can land on a branch.
type landingPanel struct {
	// Target is the branch's short name, and Source that of the commit's branch, if it was named by one.
	Target, Source   string
	Commit, LandedAs link
	Preview          contents.Preview
	Requirements     []mark
	Checks, Reviews  reportList
	// KeptBranch is a branch that the merge form was asked to delete, and did not.
	KeptBranch      string
	KeptBranchMoved bool

	// An action is empty if its form is not offered. NotByYou says why a writer may not merge what others may.
	ReviewAction, MergeAction, NotByYou string
	// OwnWork says that the caller is known to have pushed the commit.
	OwnWork, MayDeleteSource bool
	// Continues says that some of the commit's ancestors were squashed or rebased onto the branch.
	Continues bool
}

// Landed reports whether the branch has the commit, or a squashed or rebased copy of it.
func (p *landingPanel) Landed() bool {
	return p.Preview.Contained || p.Preview.LandedAs != object.None
}

// Blocked reports whether a conflict or a rule is known to stand in the way.
func (p *landingPanel) Blocked() bool {
	isUnmet := func(m mark) bool { return m.Tone != "good" }
	return p.Preview.Conflict != nil || p.Preview.Refusal != "" || slices.ContainsFunc(p.Requirements, isUnmet)
}

func (r *repository) rulesFor(ref string) []manifest.Rule {
	return slices.DeleteFunc(slices.Clone(r.Rules), func(rule manifest.Rule) bool { return !glob.Match(rule.Refs, ref) })
}

// describeLanding makes the panel for a proposal whose target is at tip. incoming are the commits that it would bring.
func (v *visit) describeLanding(proposed proposal, tip object.ID, incoming []contents.Commit) (*landingPanel, error) {
	annotations, err := v.repo.Annotations(v.Ctx)
	if err != nil {
		return nil, err
	}
	panel := &landingPanel{
		Target: refLabel(proposed.target).Text, Source: refLabel(proposed.branch).Text, Commit: v.repo.commitLink(proposed.commit),
		Checks:  newReportList(describeChecks(annotations, proposed.commit)),
		Reviews: newReportList(describeReviews(annotations, proposed.commit, proposed.target)),
	}
	ctx, cancel := context.WithTimeout(v.Ctx, previewTimeout)
	defer cancel()
	panel.Preview, err = v.repo.PreviewLanding(ctx, object.Ref{Name: proposed.target, ID: tip}, proposed.commit)
	if err != nil {
		panel.Preview = contents.Preview{Trial: contents.Trial{GivenUp: v.WithAdvice(err).Error()}}
	}
	v.describeKeptBranch(panel, proposed)
	if id := panel.Preview.LandedAs; id != object.None {
		panel.LandedAs = v.repo.commitLink(id)
	}
	if panel.Landed() {
		return panel, nil
	}
	panel.Requirements = v.describeRequirements(annotations, proposed)
	if !v.Caller.Has(access.Write, v.name) {
		return panel, nil
	}
	panel.ReviewAction = proposed.action(v.repo, "review")
	panel.OwnWork = gate.Pushed(annotations, proposed.commit, v.Caller.User)
	if panel.Blocked() {
		return panel, nil
	}
	panel.NotByYou = v.whyNotMerge(annotations, proposed)
	if panel.NotByYou == "" {
		panel.MergeAction = proposed.action(v.repo, "merge")
		panel.MayDeleteSource = v.mayDeleteSource(proposed)
		panel.Continues = hasLandings(annotations, proposed.target, incoming)
	}
	return panel, nil
}

// describeKeptBranch reads the parameter with which a merge reports a branch that it did not delete.
func (v *visit) describeKeptBranch(panel *landingPanel, proposed proposal) {
	if kept := v.Query("kept"); refname.IsBranch(kept) {
		if ref, err := v.repo.Ref(kept); err == nil {
			panel.KeptBranch = refLabel(ref.Name).Text
			panel.KeptBranchMoved = ref.ID != proposed.commit
		}
	}
}

// describeRequirements judges the commit for whoever may land it, so the caller's own approval counts.
func (v *visit) describeRequirements(annotations annotation.Reader, proposed proposal) (all []mark) {
	tones := map[gate.Status]string{gate.Met: "good", gate.Waiting: "warn", gate.Blocked: "bad"}
	for _, rule := range v.repo.rulesFor(proposed.target) {
		for _, requirement := range gate.Requirements(annotations, rule, proposed.target, proposed.commit, "") {
			described := mark{tones[requirement.Status], requirement.Text}
			if !slices.Contains(all, described) {
				all = append(all, described)
			}
		}
	}
	return all
}

// whyNotMerge returns why the caller may not land a commit that meets all requirements, or "". It only decides
// what to offer: the landing itself enforces the grants and the rules.
func (v *visit) whyNotMerge(annotations annotation.Reader, proposed proposal) string {
	if v.Caller.MayChange(v.name, proposed.target) != nil {
		return "your token has no write access to that branch"
	}
	for _, rule := range v.repo.rulesFor(proposed.target) {
		if !gate.Allows(rule, v.Caller.UserPattern(), v.Caller.Teams()) {
			return "only " + strings.Join(rule.Allow, ", ") + " may change that branch" + gate.ExplainWildcard(rule, v.Caller.User, v.Caller.UserPattern())
		}
		if gate.Judge(annotations, rule, proposed.target, proposed.commit, v.Caller.User) != nil {
			return "it needs your approval, which does not count if you land it"
		}
	}
	return ""
}

func (v *visit) mayDeleteSource(proposed proposal) bool {
	branch := proposed.branch
	return branch != "" && branch != v.repo.Head && v.Caller.MayChange(v.name, branch) == nil && len(v.repo.rulesFor(branch)) == 0
}

func hasLandings(annotations annotation.Reader, target string, commits []contents.Commit) bool {
	for _, c := range commits {
		for range annotation.Landings(annotations, target, string(c.ID)) {
			return true
		}
	}
	return false
}

package web

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/landing"
)

const (
	changesPerPage = 30
	// updatesPerChange limits the ref updates shown for one change, unless the page shows only that change.
	updatesPerChange = 10
	updatesPerPage   = 1000
)

type activityPage struct {
	// Action is the URL of the filter's form.
	Action, Ref string
	Changes     []change
	Pager       pager
	// Horizon is set on the last page, if older changes are no longer retained.
	Horizon uint64
	// PublicSince is set instead on a stranger's last page, if the repository was private before that change.
	PublicSince uint64
}

// change is an entry of the repository's log.
type change struct {
	Seq  uint64
	Time time.Time
	manifest.Actor
	// The user's name is followed by Description, Commit and Sequel, of which the last two may be empty.
	Description, Sequel string
	Commit              link
	// Note is a check's description or a review's note.
	Note  string
	Moves []move
	// NotShown counts the updates that are not in Moves. MayOmitLosses reports that some of them may have moved
	// or deleted a ref.
	NotShown      int
	MayOmitLosses bool
	// AloneURL leads to a page with only this change, which shows more of its updates.
	AloneURL, RestoreURL string
}

func showActivity(v *visit) error {
	before, err := v.number("before")
	if err != nil {
		return err
	}
	page := activityPage{Action: v.repo.URL("activity"), Ref: refname.Trim(v.Query("ref"))}
	query := repo.LogQuery{Ref: page.Ref, Before: uint64(before), Limit: changesPerPage}
	perChange := updatesPerChange
	if v.Query("alone") != "" {
		query.Limit = 1
		perChange = updatesPerPage
	}
	log, err := v.repo.Log(v.Ctx, query)
	if err != nil {
		return err
	}
	classifyCtx, cancel := context.WithTimeout(v.Ctx, classifyTimeout)
	defer cancel()
	remaining := updatesPerPage
	for _, entry := range log.Entries {
		c, err := v.describeLogEntry(classifyCtx, entry, min(perChange, remaining))
		if err != nil {
			return err
		}
		page.Changes = append(page.Changes, c)
		remaining -= len(c.Moves)
	}
	switch {
	case log.Next != 0:
		page.Pager.Next = withQuery(page.Action, "ref", page.Ref, "before", fmt.Sprint(log.Next))
	case log.PublicSince != 0:
		page.PublicSince = log.PublicSince
	case log.Horizon > 1:
		page.Horizon = log.Horizon
	}
	return show(v, "activity", "Activity", page)
}

func (v *visit) describeLogEntry(classifyCtx context.Context, entry repo.LogEntry, limit int) (c change, err error) {
	all := slices.SortedStableFunc(slices.Values(entry.Updates), func(a, b manifest.Update) int { return lossRank(b) - lossRank(a) })
	shown := all[:min(len(all), limit)]
	notShown := all[min(len(all), limit):]
	c = change{Seq: entry.Seq, Time: entry.Time.UTC(), Actor: entry.Actor, Description: describeAction(entry), NotShown: entry.Omitted + len(notShown)}
	v.describeCommitAction(classifyCtx, &c, entry)
	c.MayOmitLosses = entry.Omitted > 0 || len(notShown) > 0 && lossRank(notShown[0]) > 0
	if v.Query("alone") == "" {
		c.AloneURL = withQuery(v.repo.URL("activity"), "before", fmt.Sprint(entry.Seq+1), "alone", "1")
	}
	if entry.Seq < v.repo.Seq {
		c.RestoreURL = v.restoreLink(entry.Seq, "")
	}
	c.Moves, err = v.describeMoves(classifyCtx, shown)
	for i, u := range shown[:len(c.Moves)] {
		c.Moves[i].Pushed = entry.Action == manifest.Push
		if lossRank(u) > 0 {
			c.Moves[i].RestoreURL = v.restoreLink(entry.Seq-1, u.Ref)
		}
	}
	return c, err
}

// lossRank ranks an update by how much it may have lost: 2 for a deletion, 1 for a changed id, and 0 otherwise.
func lossRank(u manifest.Update) int {
	switch {
	case u.Old == object.None, u.Old == u.New:
		return 0
	case u.New == object.None:
		return 2
	}
	return 1
}

// describeCommitAction words a check, a review or a landing, and leaves any other change as it is.
func (v *visit) describeCommitAction(ctx context.Context, c *change, entry repo.LogEntry) {
	var commit object.ID
	switch {
	case entry.Action == manifest.ReportCheck:
		commit = entry.Check.Commit
		c.Description = fmt.Sprintf("reported the check %s as %s for", entry.Check.Name, checkMark(entry.Check.State).Text)
		c.Note = entry.Check.Description
	case entry.Action == manifest.ReportReview:
		commit = entry.Review.Commit
		c.Description = reviewMark(entry.Review.State).Text
		c.Sequel = "for " + refLabel(entry.Review.Target).Text
		c.Note = entry.Review.Note
	case entry.Landing.Ref != "":
		commit = entry.Landing.Source
		c.Description, c.Sequel = describeLandingAction(entry.Landing)
	}
	c.Commit, _ = v.describeTip(ctx, commit)
}

// describeLandingAction returns the words before and after the landing's source, which may be hidden or absent.
func describeLandingAction(landed manifest.Landing) (before, after string) {
	after = "on " + refLabel(landed.Ref).Text
	switch landing.Strategy(landed.Strategy) {
	case landing.Revert:
		return "reverted changes", after
	case landing.CherryPick:
		return "cherry-picked changes", after
	case landing.FastForward:
		after += " by fast-forward"
	default:
		after += " by " + landed.Strategy
	}
	if landed.Source == object.None {
		return "landed a change", after
	}
	return "landed", after
}

// describeAction says what the user did, in words that follow the user's name.
func describeAction(entry repo.LogEntry) string {
	switch entry.Action {
	case manifest.Push:
		return "pushed"
	case manifest.Create, manifest.Delete, manifest.Undelete:
		return string(entry.Action) + "d the repository"
	case manifest.MakePublic, manifest.MakePrivate:
		return "made the repository " + strings.TrimPrefix(string(entry.Action), "make-")
	case manifest.Protect, manifest.Unprotect:
		return string(entry.Action) + "ed " + entry.Rule.Refs
	case manifest.DefaultBranch:
		return "made " + refLabel(entry.Head).Text + " the default branch"
	case manifest.Restore:
		return fmt.Sprint("restored change ", entry.Restored)
	case manifest.Fork:
		if entry.Source != "" {
			return "forked " + entry.Source
		}
		return "made this fork"
	}
	return string(entry.Action)
}

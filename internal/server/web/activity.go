package web

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/units"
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
	// NotShown counts the updates that are not in Moves, and NotShownKinds says what they did.
	NotShown      int
	NotShownKinds string
	// AloneURL leads to a page with only this change, which shows more of its updates.
	AloneURL, RestoreURL string
}

func showActivity(v *visit) error {
	before, err := v.number("before")
	if err != nil {
		return err
	}
	skip, err := v.number("skip")
	if err != nil {
		return err
	}
	page := activityPage{Action: v.repo.URL("activity"), Ref: refname.Trim(v.Query("ref"))}
	query := repo.LogQuery{Ref: page.Ref, Before: uint64(before), Limit: changesPerPage}
	alone := v.Query("alone") != ""
	if alone {
		query.Limit = 1
	}
	log, err := v.repo.Log(v.Ctx, query)
	if err != nil {
		return err
	}
	moves := v.newMoveReader()
	defer moves.close()
	shown, listed := 0, 0
	for _, entry := range log.Entries {
		all, err := moves.rank(entry.Updates, v.repo.Head, entry.Head)
		if err != nil {
			return err
		}
		first := 0
		limit := min(updatesPerChange, updatesPerPage-shown)
		if alone { // The pages of one change run through all its entries.
			first = min(max(skip-listed, 0), len(all))
			limit = updatesPerPage - shown
		}
		c := v.describeLogEntry(moves, entry, all, first, min(first+limit, len(all)))
		if !alone {
			c.AloneURL = withQuery(page.Action, "ref", page.Ref, "before", fmt.Sprint(entry.Seq+1), "alone", "1")
		}
		page.Changes = append(page.Changes, c)
		shown += len(c.Moves)
		listed += len(all)
	}
	if alone {
		page.Pager = newPager(skip, shown, updatesPerPage, skip+shown < listed, page.Action, "ref", page.Ref, "before", fmt.Sprint(before), "alone", "1")
		return show(v, "activity", "Activity", page)
	}
	page.Pager = v.pagesOfLog(page, before, log.Next)
	switch {
	case log.Next != 0:
	case log.PublicSince != 0:
		page.PublicSince = log.PublicSince
	case log.Horizon > 1:
		page.Horizon = log.Horizon
	}
	return show(v, "activity", "Activity", page)
}

// pagesOfLog returns the neighbours of a page of the log, which can be read only backwards.
func (v *visit) pagesOfLog(page activityPage, before int, next uint64) pager {
	return v.trailPager(numberOrEmpty(before), numberOrEmpty(next), func(position, trail string) string {
		return withQuery(page.Action, "ref", page.Ref, "before", position, "trail", trail)
	})
}

// describeLogEntry describes an entry with all[first:end] as its rows.
func (v *visit) describeLogEntry(moves *moveReader, entry repo.LogEntry, all []move, first, end int) change {
	c := change{Seq: entry.Seq, Time: entry.Time.UTC(), Actor: entry.Actor, Description: describeAction(entry), Moves: all[first:end]}
	c.NotShown = entry.Omitted + len(all) - len(c.Moves)
	c.NotShownKinds = countKinds(slices.Concat(all[:first], all[end:]), entry.Omitted)
	v.describeCommitAction(moves.readCtx, &c, entry)
	if entry.Seq < v.repo.Seq {
		c.RestoreURL = v.restoreLink(entry.Seq, "")
	}
	moves.describe(c.Moves)
	for i := range c.Moves {
		m := &c.Moves[i]
		m.Pushed = entry.Action == manifest.Push
		m.Restored = entry.Action == manifest.Restore
		if m.Restored || m.update.Old != object.None && m.update.Old != m.update.New {
			m.RestoreURL = v.restoreLink(entry.Seq-1, m.update.Ref)
		}
	}
	return c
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
		return fmt.Sprintf("restored %s to change %d", describeRestored(entry), entry.Restored)
	case manifest.Rename:
		return fmt.Sprintf("renamed the repository from %s to %s", entry.Renamed.From, entry.Renamed.To)
	case manifest.Fork:
		if entry.Source != "" {
			return "forked " + entry.Source
		}
		return "made this fork"
	}
	return string(entry.Action)
}

// describeRestored names the refs that a restore selected. Format 1 records only those that it changed.
func describeRestored(entry repo.LogEntry) string {
	selected := entry.RestoredRefs
	pruned, undoesPrune := strings.CutPrefix(selected, repo.PrunedPrefix)
	switch changed := len(entry.Updates) + entry.Omitted; {
	case selected == manifest.AllRefs:
		return "all refs"
	case undoesPrune:
		return "the pruned refs that match " + pruned
	case refname.IsPattern(selected):
		return "the refs that match " + selected
	case selected != "":
		return refLabel(selected).Text
	case changed == 0:
		return "the default branch"
	case changed == 1:
		return refLabel(entry.Updates[0].Ref).Text
	default:
		return units.Count(changed, "ref")
	}
}

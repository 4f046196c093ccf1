package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/base/units"
)

// shownUpdates is how many of a change's ref updates its row shows.
const shownUpdates = 3

func auditCommand() *cobra.Command {
	var params api.ListAuditParams
	var since string
	var limit uint
	cmd := &cobra.Command{
		Use:     "audit",
		Short:   "Show who changed which repository, user, grant or credential, newest first",
		Example: "  refkeeper audit --user ana\n  refkeeper audit --repo 'team/*' --since 7d\n  refkeeper audit --since 2026-03-01 --json",
		RunE: onServer(func(cmd *cobra.Command, c *api.Client, _ []string) error {
			if cmd.Flags().Changed("since") {
				at, _, ok := parseTime(since, time.Now())
				if !ok {
					return fmt.Errorf(`--since needs a time such as "2026-03-01 14:30", or an age such as "2h" or "7d", not %q`, since)
				}
				params.Since = at.UTC().Format(time.RFC3339Nano)
				if !cmd.Flags().Changed("limit") {
					limit = 0
				}
			}
			return showAudit(cmd, c, params, limit)
		}),
	}
	cmd.Flags().StringVar(&params.User, "user", "", "show only what the user with this `NAME` did, and what was done to them")
	cmd.Flags().StringVar(&params.Repo, "repo", "", "show only what concerns the repositories that match this `GLOB`, such as 'team/*'")
	cmd.Flags().StringVar(&since, "since", "", "show every change from this `TIME` on, such as \"2026-03-01 14:30\" or 7d")
	cmd.Flags().StringVar(&params.After, "after", "", "continue an earlier list from this `CURSOR`")
	cmd.Flags().UintVar(&limit, "limit", 100, "stop after this many entries; 0 for all, which is the default with --since")
	addJSONFlag(cmd)
	return cmd
}

// showAudit prints the entries that can be read, and then fails if some could not.
func showAudit(cmd *cobra.Command, c *api.Client, params api.ListAuditParams, limit uint) error {
	damaged := map[string]bool{}
	entries, next, err := readPages(params.After, limit, func(after string, limit int) ([]api.AuditEntry, string, error) {
		params.After = after
		params.Limit = limit
		page, err := c.ListAudit(cmd.Context(), params)
		for _, key := range page.Damaged {
			damaged[key] = true
		}
		return page.Entries, page.Next, err
	})
	err = showResult(cmd, entries, err, func(t *table) {
		t.row("TIME", "USER", "ACTION", "TARGET", "DETAILS")
		for _, e := range entries {
			t.row(localTime(e.Time), cmp.Or(e.User, "-"), e.Action, cmp.Or(e.Repository, e.Target, "-"), cmp.Or(auditDetails(e), "-"))
		}
	})
	if err != nil {
		return err
	}
	sayIfMore(cmd, next)
	if len(damaged) > 0 {
		return fmt.Errorf(`entries may be missing, since the audit log has %s: see "refkeeper repo check --all"`, units.Count(len(damaged), "damaged segment"))
	}
	return nil
}

func auditDetails(e api.AuditEntry) string {
	if e.RepositoryID != "" {
		return strings.Join(changeDetails(e.Change), ", ")
	}
	var details []string
	if len(e.Users) > 0 && e.Target != "user:"+e.Users[0] {
		details = append(details, "for="+strings.Join(e.Users, ","))
	}
	if len(e.Repositories) > 0 && e.Details["grants"] == "" { // Grants name their repositories.
		details = append(details, "repo="+strings.Join(e.Repositories, ","))
	}
	for _, name := range slices.Sorted(maps.Keys(e.Details)) {
		details = append(details, name+"="+quoteIfSpaced(e.Details[name]))
	}
	if e.OutcomeUnknown {
		details = append(details, "(outcome unknown)")
	}
	return strings.Join(details, " ")
}

func changeDetails(e api.LogEntry) (details []string) {
	if qualifier := strings.TrimLeft(strings.TrimPrefix(describeAction(e), e.Action), ": "); qualifier != "" {
		details = append(details, qualifier)
	}
	shown := e.Updates[:min(len(e.Updates), shownUpdates)]
	for _, u := range shown {
		switch {
		case u.Old == "":
			details = append(details, u.Ref+" created at "+shortID(u.New))
		case u.New == "":
			details = append(details, u.Ref+" deleted, was "+shortID(u.Old))
		default:
			details = append(details, u.Ref+" "+shortID(u.Old)+".."+shortID(u.New))
		}
	}
	if more := len(e.Updates) - len(shown) + e.UpdatesOmitted; more > 0 {
		details = append(details, "and "+units.Count(more, "more ref"))
	}
	if e.Head != "" {
		details = append(details, "HEAD is "+e.Head)
	}
	if ref := cmp.Or(e.Rule.Ref, e.Review.Target); ref != "" {
		details = append(details, ref)
	}
	if commit := cmp.Or(e.Check.Commit, e.Review.Commit); commit != "" {
		details = append(details, shortID(commit))
	}
	return details
}

func quoteIfSpaced(value string) string {
	if strings.ContainsAny(value, ` "`) {
		return strconv.Quote(value)
	}
	return value
}

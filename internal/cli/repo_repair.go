package cli

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/internal/client"
	"github.com/refkeeper/refkeeper/internal/repair"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/units"
	"github.com/refkeeper/refkeeper/internal/wire"
)

// maxRepairRounds bounds a repair in which each fix brings more damage to light.
const maxRepairRounds = 64

// repairing is one run of the command. Each round shows a plan, asks, and carries it out.
type repairing struct {
	all, dryRun, yes bool
	from, to         string

	cmd    *cobra.Command
	client *client.Client
	name   repo.Name
	backup *backupSource // Nil without --from.
	// results has each repository that was found damaged, with all that was done to it.
	results []wire.Repaired
}

func repoRepairCommand() *cobra.Command {
	r := &repairing{}
	cmd := &cobra.Command{
		Use:   "repair OWNER/NAME|--all",
		Short: "Mend what is missing or damaged in the store",
		Long: "Mend what is missing or damaged in the store. It says what it will do, and asks first.\n\n" +
			"By itself it rebuilds what can be derived: a pointer, a name, an index or a bitmap. Anything else\n" +
			"comes from a backup, with --from. Without one, --to goes back to the last change that is whole.",
		Example: "  refkeeper repo repair team/app\n  refkeeper repo repair --all --from /backup/git --yes\n" +
			"  refkeeper repo repair team/app --to 41 --dry-run",
		Args: nameOrAll(&r.all),
		RunE: r.run,
	}
	flags := cmd.Flags()
	flags.BoolVar(&r.all, "all", false, "repair every repository, and the store's own records")
	flags.StringVar(&r.from, "from", "", "take damaged values from this `BACKUP`: a directory, s3://BUCKET/PREFIX or a server's URL")
	flags.StringVar(&r.to, "to", "", "go back to the change `SEQ`, or SEQ-DIGEST, and drop the later ones")
	flags.BoolVar(&r.dryRun, "dry-run", false, "only show what would be done")
	addYesFlag(cmd, &r.yes)
	cmd.MarkFlagsMutuallyExclusive("all", "to")
	return cmd
}

// nameOrAll accepts one argument, or none with --all.
func nameOrAll(all *bool) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if *all {
			return takes(0, 0)(cmd, args)
		}
		return takes(1, 1)(cmd, args)
	}
}

func (r *repairing) run(cmd *cobra.Command, args []string) (err error) {
	r.cmd, r.results = cmd, []wire.Repaired{}
	if _, err := repair.ParseChange(r.to); err != nil {
		return fmt.Errorf("--to: %w", err)
	}
	if !r.all {
		if r.name, err = repo.ParseName(args[0]); err != nil {
			return err
		}
	}
	if r.client, err = connect(cmd, ""); err != nil {
		return err
	}
	if r.from != "" {
		if r.backup, err = openBackup(cmd, r.from); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, r.backup.Close()) }()
	}
	if err := r.mend(); err != nil {
		return err
	}
	if err := r.showResults(); err != nil || r.dryRun {
		return err
	}
	return r.verdict()
}

// mend takes all that it can from the backup first, since that loses nothing.
func (r *repairing) mend() error {
	to := r.to
	if r.backup != nil {
		to = ""
	}
	if err := r.send(true, to, nil); err != nil {
		return err
	}
	for range maxRepairRounds {
		copies, err := r.backup.offer(r.cmd.Context(), r.results)
		switch {
		case err != nil:
			return err
		case len(copies) == 0 && to != r.to && r.needsTo():
			to = r.to
			err = r.send(true, to, r.plans(false))
		case len(copies) == 0 && len(r.plans(true)) == 0:
			return nil
		default:
			if err := r.propose(copies); err != nil || r.dryRun {
				return err
			}
			err = r.carryOut(copies, to)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// needsTo reports whether a backup has left damage that is not about to be fixed.
func (r *repairing) needsTo() bool {
	return len(r.results) > 0 && len(r.results[0].Dropped) > 0
}

func (r *repairing) carryOut(copies []backupCopy, to string) error {
	if len(copies) == 0 {
		r.to = ""
		return r.send(false, to, r.plans(true))
	}
	for _, c := range copies {
		if err := r.backup.restore(r.cmd.Context(), r.client, c); err != nil {
			return err
		}
		result := &r.results[c.result]
		result.Done = append(result.Done, c.finding())
	}
	return r.send(true, to, r.plans(false))
}

// plans returns the plan of each repository that is still damaged, or only of those that have one.
func (r *repairing) plans(onlyWithFixes bool) map[string]string {
	plans := map[string]string{}
	for _, result := range r.results {
		if result.Plan != "" || !onlyWithFixes && len(result.Findings) > 0 {
			plans[result.ID] = result.Plan
		}
	}
	return plans
}

// send asks the server about the repositories in plans or, given none, about all.
func (r *repairing) send(dryRun bool, to string, plans map[string]string) (err error) {
	var answers []wire.Repaired
	if r.all {
		request := wire.RepairAll{DryRun: dryRun, Plans: plans}
		answers, err = client.Send[[]wire.Repaired](r.cmd.Context(), r.client, http.MethodPost, "/repair", request)
	} else {
		request := wire.Repair{To: to, DryRun: dryRun}
		for _, plan := range plans {
			request.Plan = plan
		}
		answers = make([]wire.Repaired, 1)
		answers[0], err = client.Send[wire.Repaired](r.cmd.Context(), r.client, http.MethodPost, remote{r.client, r.name}.path("/repair"), request)
	}
	if err == nil {
		r.update(plans, answers)
	}
	return err
}

// update takes the answers in. A repository that was asked about and is not among them is whole.
func (r *repairing) update(asked map[string]string, answers []wire.Repaired) {
	for i := range r.results {
		if _, was := asked[r.results[i].ID]; was {
			r.results[i].Findings, r.results[i].Plan, r.results[i].Dropped = []wire.Finding{}, "", []wire.Dropped{}
		}
	}
	for _, answer := range answers {
		answer.DryRun = r.dryRun
		i := slices.IndexFunc(r.results, func(old wire.Repaired) bool { return old.ID == answer.ID })
		if i < 0 {
			r.results = append(r.results, answer)
			continue
		}
		answer.Done = slices.Concat([]wire.Finding{}, r.results[i].Done, answer.Done)
		r.results[i] = answer
	}
}

func (r *repairing) verdict() error {
	damaged := slices.DeleteFunc(slices.Clone(r.results), func(result wire.Repaired) bool { return len(result.Findings) == 0 })
	switch len(damaged) {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("%s is still damaged", damaged[0].Name)
	}
	return fmt.Errorf("%s and %s are still damaged", damaged[0].Name, units.Count(len(damaged)-1, "other"))
}

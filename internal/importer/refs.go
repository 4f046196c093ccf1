package importer

import (
	"context"
	"fmt"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/protocol"
)

// maxShown bounds the refused refs that are listed.
const maxShown = 20

func (j *job) url() string { return fmt.Sprintf("%s/%s.git", j.server.URL(), j.name) }

// sender gives the token to whatever address the server names, as it does for LFS behind a proxy.
func (j *job) sender() git { return j.mirror.as("", "refkeeper", j.server.Token()) }

// pushRefs returns apart the error of a push in which only some refs were refused.
func (j *job) pushRefs(ctx context.Context) (refused, err error) {
	j.step("Sending branches, tags and notes to %s", j.url())
	args := []string{"push", "--porcelain", "--progress", "--no-verify", "--no-signed", "--recurse-submodules=no"}
	if j.Force {
		args = append(args, "--force")
	}
	if j.Prune {
		args = append(args, "--prune")
	}
	report, err := j.sender().with("advice.pushUpdateRejected=false").read(ctx,
		append(args, j.url(), "refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*", "refs/notes/*:refs/notes/*")...)
	if refused = j.tally(report); err != nil && refused == nil {
		return nil, fmt.Errorf("the refs could not be sent: %w", err)
	}
	return refused, nil
}

// tally reads git's line for each ref: a flag, FROM:TO and a summary, with tabs between.
func (j *job) tally(report string) error {
	refused, advice := 0, ""
	for line := range strings.Lines(report) {
		flag, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		switch flag {
		case "*":
			j.Created++
		case " ", "+":
			j.Updated++
		case "-":
			j.Deleted++
		case "=":
			j.Unchanged++
		case "!":
			_, verdict, _ := strings.Cut(rest, ":")
			if refused++; refused <= maxShown {
				j.step("%s", protocol.OneLine(verdict))
			}
			if strings.Contains(verdict, "\t[rejected]") { // By git itself, and not by the server.
				advice = ": --force overwrites those that differ on the server"
			}
		}
	}
	if refused == 0 {
		return nil
	}
	return fmt.Errorf("%d of %d refs were not imported%s", refused, refused+j.Created+j.Updated+j.Deleted+j.Unchanged, advice)
}

package receive

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/merge"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/landing"
	"github.com/refkeeper/refkeeper/internal/repo/push"
)

// landingCommand is a command of a push that asks for a landing, because it names a ref under refs/land/.
type landingCommand struct {
	// place is its index among the commands that the client sent.
	place   int
	request *landing.Request
	// result is set once the landing has been accepted.
	result *landing.Result
}

// Land is Submit for a landing. data is a pack of the objects that it needs and the repository lacks. A dry
// run makes every check but the hook's, and publishes nothing.
func (s *Service) Land(
	ctx context.Context, name repo.Name, caller access.Caller, f object.Format, request *landing.Request, data io.Reader, dryRun bool,
) (*landing.Result, error) {
	input := s.getReader(data)
	defer s.putReader(input)
	sent := &protocol.Push{Format: f}
	outcome, err := s.push(ctx, name, caller, input, &response{request: sent}, &push.Request{Push: sent, Landing: request, DryRun: dryRun})
	if err != nil {
		return nil, err
	}
	return outcome.Landed, outcome.Verdicts[0]
}

// pushCommands pushes what a client sent, of which one command may be a landing. It returns a verdict for each.
func (s *Service) pushCommands(ctx context.Context, name repo.Name, caller access.Caller, input *bufio.Reader, response *response) ([]error, error) {
	if err := s.fillInLandingDeletions(ctx, name, caller, response.request.Commands); err != nil {
		return nil, err
	}
	command, err := findLanding(response.request, caller)
	if err != nil {
		return nil, err
	}
	if command == nil {
		outcome, err := s.push(ctx, name, caller, input, response, &push.Request{Push: response.request})
		return outcome.Verdicts, err
	}
	others := *response.request
	others.Commands = slices.Delete(slices.Clone(others.Commands), command.place, command.place+1)
	outcome, err := s.push(ctx, name, caller, input, response, &push.Request{Push: &others, Landing: command.request})
	if err != nil {
		return nil, err
	}
	command.result = outcome.Landed
	response.landing = command
	last := len(outcome.Verdicts) - 1
	response.notice = command.describe(outcome.Verdicts[last])
	return slices.Insert(outcome.Verdicts[:last:last], command.place, outcome.Verdicts[last]), nil
}

func isLanding(command protocol.Command) bool {
	return command.New != object.None && strings.HasPrefix(command.Ref, refname.Landings)
}

// findLanding returns the landing of a push, or nil if it has none.
func findLanding(sent *protocol.Push, caller access.Caller) (*landingCommand, error) {
	place := slices.IndexFunc(sent.Commands, isLanding)
	if place < 0 {
		return nil, nil
	}
	if slices.ContainsFunc(sent.Commands[place+1:], isLanding) {
		return nil, fault.New(fault.BadRequest, "a push may have only one ref under "+refname.Landings+": land on each branch with a push of its own")
	}
	command := sent.Commands[place]
	request := &landing.Request{
		Target: refname.Branches + strings.TrimPrefix(command.Ref, refname.Landings), Source: command.New,
		Strategy: landing.Rebase, Committer: object.Person{Name: caller.User},
	}
	for _, option := range sent.Options {
		if err := applyOption(request, option); err != nil {
			return nil, err
		}
	}
	return &landingCommand{place: place, request: request}, nil
}

// applyOption applies a push option to a landing. It leaves any that it does not know to the hook.
func applyOption(request *landing.Request, option string) (err error) {
	name, value, _ := strings.Cut(option, "=")
	switch strings.ToLower(strings.TrimSpace(name)) {
	case "strategy":
		request.Strategy, err = landing.ParseStrategy(value, landing.Rebase)
	case "message":
		request.Message, err = landing.CleanMessage(value)
	case "key":
		request.Key = value
	}
	return err
}

// fillInLandingDeletions completes each command that deletes a ref under refs/land/. The client was not shown
// that ref, so it cannot name its old value.
func (s *Service) fillInLandingDeletions(ctx context.Context, name repo.Name, caller access.Caller, commands []protocol.Command) error {
	lacksOld := func(c protocol.Command) bool {
		return c.Old == object.None && c.New == object.None && strings.HasPrefix(c.Ref, refname.Landings)
	}
	if !slices.ContainsFunc(commands, lacksOld) {
		return nil
	}
	refs, err := s.latestRefs(ctx, name, caller)
	if err != nil {
		return err
	}
	for i, command := range commands {
		if lacksOld(command) {
			commands[i].Old = refs.Get(command.Ref).ID
		}
	}
	return nil
}

// describe returns the lines that tell the user what became of the landing.
func (c *landingCommand) describe(verdict error) string {
	branch := strings.TrimPrefix(c.request.Target, refname.Branches)
	if conflict, ok := errors.AsType[*merge.Conflict](verdict); ok {
		var lines strings.Builder
		for _, path := range conflict.Paths {
			fmt.Fprintf(&lines, "CONFLICT  %q\n", path)
		}
		return lines.String()
	}
	switch {
	case c.result == nil:
		return ""
	case c.result.Repeated:
		return fmt.Sprintf("This has landed on %s already, as %s\n", branch, c.result.New)
	case !c.result.Moves():
		return fmt.Sprintf("%s has had this commit or its changes already, and is at %s\n", branch, c.result.New)
	}
	return fmt.Sprintf("Landed on %s as %s\n", branch, c.result.New)
}

// rewritten returns what a command has really done, if it is an accepted landing, and otherwise zero.
func (c *landingCommand) rewritten(place int) protocol.Command {
	if c == nil || c.result == nil || place != c.place {
		return protocol.Command{}
	}
	done := protocol.Command{Old: c.result.Old, New: c.result.New}
	// Git moves its remote-tracking ref for the branch that is named here. It reports an error if it lacks the commit.
	if c.result.Moves() && c.result.New == c.request.Source {
		done.Ref = c.request.Target
	}
	return done
}

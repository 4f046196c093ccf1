package receive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/git/stock"
	"github.com/refkeeper/refkeeper/internal/repo/push"
	"github.com/refkeeper/refkeeper/internal/repo/stockview"
)

// How much of a hook's output is relayed, and how much goes into an error if
// there is nowhere to relay it.
const (
	maxRelayed = 1 << 20
	maxQuoted  = 2 << 10
)

// PreReceive is the operator's pre-receive hook. The zero value means that there is none.
type PreReceive struct {
	Program string
	Timeout time.Duration
}

// pushCheck accepts or refuses a whole push. It covers both the caller's grants and the pre-receive hook.
type pushCheck struct {
	*Service
	target   *push.Target
	caller   access.Caller
	request  *push.Request
	response *response
	timer    *stageTimer
}

// decide is the push.Request's Hook. It checks the caller's grants, and then runs the operator's program.
func (c pushCheck) decide(ctx context.Context, proposal push.Proposal) error {
	c.timer.enter(stageHook)
	err := c.checkGrants()
	if err == nil && c.PreReceive.Program != "" {
		err = c.Quarantine.Git.Pushes.Do(ctx, func() error { return c.runHook(ctx, proposal) })
	}
	if err == nil {
		c.timer.enter(stagePublish)
	}
	return err
}

func (c pushCheck) checkGrants() error {
	for _, command := range c.request.Commands {
		if err := c.caller.MayChange(c.target.Name(), command.Ref); err != nil && !c.response.inPlace[command] {
			return err
		}
	}
	if landing := c.request.Landing; landing != nil {
		return c.caller.MayChange(c.target.Name(), landing.Target)
	}
	return nil
}

func (c pushCheck) runHook(ctx context.Context, proposal push.Proposal) error {
	refs, err := proposal.Base.Refs(ctx)
	if err != nil {
		return err
	}
	var quoted strings.Builder
	output := &truncatingWriter{&quoted, maxQuoted}
	if c.response.request.Sideband {
		output = &truncatingWriter{progressWriter{c.response}, maxRelayed}
	}
	hookInput := *c.response.request
	hookInput.Commands = slices.DeleteFunc(slices.Collect(proposal.Commands), func(command protocol.Command) bool { return c.response.inPlace[command] })
	hook := stock.Hook{
		Program: c.PreReceive.Program, Timeout: c.PreReceive.Timeout, Push: &hookInput, Output: output,
		Env: []string{"REFKEEPER_REPO=" + strings.ToLower(c.target.Name().String()), "REFKEEPER_USER=" + c.caller.User, "REFKEEPER_REQUEST_ID=" + c.caller.Request},
	}
	var verdict error
	err = stockview.With(ctx, proposal.Base, refs.Scan(""), func(view *stock.View) error {
		if err := view.PrepareForHook(proposal.Base.Head, proposal.Packs); err != nil {
			return err
		}
		verdict = c.Quarantine.Git.RunHook(ctx, view, hook)
		return nil
	})
	message := strings.TrimSpace(quoted.String())
	if verdict != nil && message != "" {
		verdict = fmt.Errorf("%w: %s", verdict, protocol.OneLine(message))
	}
	return errors.Join(err, verdict)
}

// truncatingWriter passes on a limited number of bytes, and discards the rest.
type truncatingWriter struct {
	w    io.Writer
	left int
}

func (c *truncatingWriter) Write(p []byte) (int, error) {
	kept := p[:min(len(p), c.left)]
	c.left -= len(kept)
	if len(kept) == 0 {
		return len(p), nil
	}
	_, err := c.w.Write(kept)
	return len(p), err
}

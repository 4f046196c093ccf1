package stock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/refkeeper/refkeeper/internal/base/units"
)

const (
	maxStderr      = 16 << 10
	upkeepNiceness = 19 // The lowest priority.
)

// command is one run of git. No argument comes from a user.
type command struct {
	view   *View
	args   []string
	env    []string
	stdin  io.Reader
	stdout io.Writer
	// progress, if set, gets a copy of the standard error. It and stdout are never written at once.
	progress io.Writer
	kind     commandKind
}

// Failure means that git refused its input. It holds git's own messages.
type Failure struct {
	Command string
	// Messages are the lines of git's errors, without "error:" or "fatal:".
	Messages []string
}

func (f *Failure) Error() string {
	return "git " + f.Command + ": " + strings.Join(f.Messages, "; ")
}

// run runs a command within its limits. It returns when git and all its children have ended.
func (g *Git) run(ctx context.Context, c command) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	cmd := inOwnProcessGroup(exec.CommandContext(ctx, g.path, c.args...))
	cmd.Env = append([]string{
		"PATH=" + os.Getenv("PATH"), "LC_ALL=C",
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_NO_REPLACE_OBJECTS=1",
	}, c.env...)
	if c.view != nil {
		cmd.Dir = c.view.dir
		cmd.Env = append(cmd.Env, "GIT_DIR=.")
	}
	limits := g.Limits.forCommand(c.kind, c.inputSize())
	watchdog := newWatchdog(limits.Stall, func() {
		stop(fmt.Errorf("%w for %s (see the server's --git-stall-timeout)", ErrNoProgress, limits.Stall))
	})
	defer watchdog.stop()
	stderr := &tailBuffer{copy: c.progress}
	cmd.Stdin = c.stdin
	cmd.Stdout = watchdog.watch(c.stdout)
	cmd.Stderr = watchdog.watch(stderr)
	if err := startWithMemoryLimit(cmd, limits.Memory); err != nil {
		// The watchdog may fire before the start, which then fails without saying why.
		return fmt.Errorf("start git %s: %w", c.args[0], cmp.Or(context.Cause(ctx), err))
	}
	if c.kind == repacking {
		_ = syscall.Setpriority(syscall.PRIO_PGRP, cmd.Process.Pid, upkeepNiceness) // Git may have ended already.
	}
	err := cmd.Wait()
	if err == nil {
		return nil
	}
	err = classifyExit(ctx, c.args[0], err, string(stderr.data))
	failure, refused := errors.AsType[*Failure](err)
	if refused && outOfMemory.MatchString(failure.Error()) {
		return fmt.Errorf("%w, over %s (see the server's --git-memory)", ErrMemory, units.Size(limits.Memory))
	}
	return err
}

// startWithMemoryLimit starts cmd, and limits its memory. The limit can be set only once the
// process runs, so its input is delayed until then: git starts no child before it has read its
// input.
func startWithMemoryLimit(cmd *exec.Cmd, memory int64) error {
	limited := make(chan struct{})
	defer close(limited)
	if _, isFile := cmd.Stdin.(*os.File); cmd.Stdin != nil && !isFile {
		cmd.Stdin = delayedReader{cmd.Stdin, limited}
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	limitMemory(cmd.Process.Pid, memory)
	return nil
}

// delayedReader blocks each read until a channel is closed.
type delayedReader struct {
	r     io.Reader
	until <-chan struct{}
}

func (h delayedReader) Read(p []byte) (int, error) {
	<-h.until
	return h.r.Read(p)
}

// classifyExit returns a *Failure if git refused its input, and another error if the server is to
// blame. It has only git's standard error to decide by.
func classifyExit(ctx context.Context, name string, err error, stderr string) error {
	exit, isExit := errors.AsType[*exec.ExitError](err)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case strings.Contains(stderr, "No space left on device"), strings.Contains(stderr, "Out of diskspace"):
		return fmt.Errorf("git %s: %w", name, syscall.ENOSPC)
	case !isExit || !exit.Exited():
		return fmt.Errorf("git %s: %w", name, err)
	}
	failure := &Failure{Command: name}
	for line := range strings.FieldsFuncSeq(stderr, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if level, message, _ := strings.Cut(line, ": "); level == "error" || level == "fatal" {
			failure.Messages = append(failure.Messages, message)
		}
	}
	if failure.Messages == nil {
		failure.Messages = []string{exit.String()}
	}
	return failure
}

// tailBuffer keeps the last bytes that were written to it, up to maxStderr. It also passes all
// bytes on to copy, unless that is nil.
type tailBuffer struct {
	data []byte
	copy io.Writer
}

func (t *tailBuffer) Write(p []byte) (int, error) {
	t.data = append(t.data, p[max(0, len(p)-maxStderr):]...)
	if len(t.data) > maxStderr {
		t.data = append(t.data[:0], t.data[len(t.data)-maxStderr/2:]...)
	}
	if t.copy != nil {
		_, _ = t.copy.Write(p) // A failure to show progress must not stop git.
	}
	return len(p), nil
}

package stock

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

const (
	maxStderr = 16 << 10
	lowest    = 19 // The niceness of upkeep.
)

// command is one run of git. No argument comes from a user.
type command struct {
	view   *View
	args   []string
	env    []string
	stdin  io.Reader
	stdout io.Writer
	// progress, if set, gets a copy of the standard error.
	progress   io.Writer
	background bool
	// memory, if set, is how many bytes git may allocate.
	memory uint64
}

// Failure is git's refusal of its input, in its own words.
type Failure struct {
	Command string
	// Messages are the lines of git's errors, without "error:" or "fatal:".
	Messages []string
}

func (f *Failure) Error() string {
	return "git " + f.Command + ": " + strings.Join(f.Messages, "; ")
}

// run returns when git and all its children have ended.
func (g *Git) run(ctx context.Context, c command) error {
	cmd := inOwnGroup(exec.CommandContext(ctx, g.path, c.args...))
	cmd.Env = append([]string{
		"PATH=" + os.Getenv("PATH"), "LC_ALL=C",
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_NO_REPLACE_OBJECTS=1",
	}, c.env...)
	if c.view != nil {
		cmd.Dir, cmd.Env = c.view.dir, append(cmd.Env, "GIT_DIR=.")
	}
	stderr := &tail{copy: c.progress}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = c.stdin, c.stdout, stderr
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start git %s: %w", c.args[0], err)
	}
	if c.background {
		_ = syscall.Setpriority(syscall.PRIO_PGRP, cmd.Process.Pid, lowest) // It may have ended already.
	}
	if c.memory > 0 {
		limitMemory(cmd.Process.Pid, c.memory)
	}
	if err := cmd.Wait(); err != nil {
		return explain(ctx, c.args[0], err, string(stderr.data))
	}
	return nil
}

// explain tells our own troubles from a fault in git's input. Git's standard
// error is all there is to go by.
func explain(ctx context.Context, name string, err error, stderr string) error {
	var exit *exec.ExitError
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case strings.Contains(stderr, "No space left on device"), strings.Contains(stderr, "Out of diskspace"):
		return fmt.Errorf("git %s: %w", name, syscall.ENOSPC)
	case !errors.As(err, &exit) || !exit.Exited():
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

// tail keeps the last of what is written to it.
type tail struct {
	data []byte
	copy io.Writer
}

func (t *tail) Write(p []byte) (int, error) {
	if t.data = append(t.data, p...); len(t.data) > maxStderr {
		t.data = append(t.data[:0], t.data[len(t.data)-maxStderr/2:]...)
	}
	if t.copy != nil {
		_, _ = t.copy.Write(p) // Progress is a courtesy.
	}
	return len(p), nil
}

func seconds(d time.Duration) string {
	return fmt.Sprint(max(1, int(d.Seconds())))
}

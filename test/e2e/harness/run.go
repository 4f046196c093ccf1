package harness

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// Result is a program's output and exit status.
type Result struct {
	Command        string
	Stdout, Stderr string
	// Code is the exit status. It is -1 if the program did not start or was killed.
	Code int
}

// String describes the run for a failure message.
func (r Result) String() string {
	return fmt.Sprintf("%.300s: exit status %d\nstdout: %.2000s\nstderr: %s", r.Command, r.Code, r.Stdout, r.Stderr)
}

// Succeeds returns the output of a program that must have succeeded.
func Succeeds(t testing.TB, r Result) string {
	t.Helper()
	if r.Code != 0 {
		t.Fatal(r)
	}
	return r.Stdout
}

func run(dir string, env []string, stdin io.Reader, program string, args ...string) Result {
	ctx, cancel := context.WithTimeout(context.Background(), workTimeout())
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = dir, env, time.Second
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, &stdout, &stderr
	if err := cmd.Run(); err != nil && cmd.ProcessState.ExitCode() < 0 {
		fmt.Fprintln(&stderr, err)
	}
	return Result{cmd.String(), stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// RaceOptions is the variable that spares a program two costs of the race detector: a
// second's sleep at exit, and mapping shadow memory anew for each large allocation.
const RaceOptions = "GORACE=atexit_sleep_ms=0 clear_shadow_mmap_threshold=1073741824"

// programEnv returns the program's whole environment. Later entries win.
func programEnv(home string, extra []string) []string {
	return append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + home, RaceOptions}, extra...)
}

// Refkeeper runs the program to its end in an empty directory, with env added to
// a bare environment.
func Refkeeper(t testing.TB, env []string, args ...string) Result {
	t.Helper()
	return refkeeper(t, nil, env, args...)
}

func refkeeper(t testing.TB, stdin io.Reader, env []string, args ...string) Result {
	t.Helper()
	dir := t.TempDir()
	result := run(dir, programEnv(dir, env), stdin, Binary(t), args...)
	if err := crashIn(result.Stderr); err != nil {
		t.Fatalf("%s: %v", result.Command, err)
	}
	return result
}

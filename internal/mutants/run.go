package mutants

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// The ways in which a mutant is not caught.
var (
	ErrNoBuild     = errors.New("the test does not compile")
	ErrFailsAnyway = errors.New("the test fails without the mutant")
	ErrSurvived    = errors.New("the mutant survived")
	ErrWrongReason = errors.New("the test failed, but not as expected")
)

// Most of a mutant's time goes to compiling, which these flags halve. The ledger
// stays optimized, since its explorer spends longer running.
var buildFlags = []string{
	"-vet=off", "-ldflags=-s -w",
	"-gcflags=./internal/...=-N -l -dwarf=false", "-gcflags=./internal/ledger/...=-dwarf=false",
}

// Runner tries mutants, any number at once.
type Runner struct {
	// Root is the absolute path of the module, which is only read.
	Root    string
	Scratch string
	// Repeats is how many more times than one each mutant must be caught.
	Repeats int

	done sync.Map // Of func() error: the builds and runs that mutants share.
}

// Run returns nil if the mutant's test passes without it, and fails as expected with it.
func (r *Runner) Run(ctx context.Context, m *Mutant) error {
	if err := r.control(ctx, m); err != nil {
		return err
	}
	return r.catch(ctx, m)
}

func (r *Runner) catch(ctx context.Context, m *Mutant) error {
	scratch, err := os.MkdirTemp(r.Scratch, "mutant")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	overlay, err := m.writeOverlay(r.Root, scratch)
	if err != nil {
		return err
	}
	binary := filepath.Join(scratch, "mutant.test")
	err = r.build(ctx, m.Package, binary, "-overlay", overlay)
	for i := 0; i <= r.Repeats && err == nil; i++ {
		err = m.judge(r.test(ctx, m, binary))
	}
	return err
}

// control runs the mutant's test on the code as it is.
func (r *Runner) control(ctx context.Context, m *Mutant) error {
	binary := filepath.Join(r.Scratch, m.Package, "control.test")
	if err := r.once(binary, func() error { return r.build(ctx, m.Package, binary) }); err != nil {
		return err
	}
	return r.once(fmt.Sprintln(binary, m.Test, m.Flags), func() error {
		if out, err := r.test(ctx, m, binary); err != nil {
			return fmt.Errorf("%w: %w\n%s", ErrFailsAnyway, err, out)
		}
		return nil
	})
}

// once shares the first call's result among all that have its key.
func (r *Runner) once(key string, do func() error) error {
	result, _ := r.done.LoadOrStore(key, sync.OnceValue(do))
	return result.(func() error)()
}

func (r *Runner) build(ctx context.Context, pkg, binary string, flags ...string) error {
	args := slices.Concat([]string{"test", "-c", "-o", binary}, buildFlags, flags, []string{"./" + pkg})
	// Mutants are built side by side, and a compiler on one thread does less work in all.
	if out, err := run(ctx, r.Root, "env", append([]string{"GOMAXPROCS=1", "go"}, args...)...); err != nil {
		return fmt.Errorf("%w: %w\n%s", ErrNoBuild, err, out)
	}
	return nil
}

func (r *Runner) test(ctx context.Context, m *Mutant, binary string) (string, error) {
	pattern := "^(" + strings.ReplaceAll(m.Test, "/", ")$/^(") + ")$"
	return run(ctx, filepath.Join(r.Root, m.Package), binary, append([]string{"-test.run", pattern, "-test.timeout", "3m"}, m.Flags...)...)
}

func (m *Mutant) judge(out string, failure error) error {
	if failure == nil {
		return fmt.Errorf("%w %s\n%s", ErrSurvived, m.Test, out)
	}
	for _, text := range m.Expect {
		if !strings.Contains(out, text) {
			return fmt.Errorf("%w, with %q: %w\n%s", ErrWrongReason, text, failure, out)
		}
	}
	return nil
}

func (m *Mutant) writeOverlay(root, scratch string) (string, error) {
	files, err := m.Apply(root)
	if err != nil {
		return "", err
	}
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for path, text := range files {
		overlay.Replace[path] = filepath.Join(scratch, fmt.Sprint(len(overlay.Replace), ".go"))
		if err := os.WriteFile(overlay.Replace[path], []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	data, err := json.Marshal(overlay)
	if err != nil {
		return "", err
	}
	path := filepath.Join(scratch, "overlay.json")
	return path, os.WriteFile(path, data, 0o600)
}

func run(ctx context.Context, dir, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	return string(out), err
}

package login

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// HelperCommand is the command of this program that git runs as its credential helper.
const HelperCommand = "git-credential"

// GitSetting is one value of a variable in git's global configuration.
type GitSetting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// AddToGit makes git ask this program, and no other helper, for the credentials of the server. It returns the
// settings that it added, also with an error. It removes none of the user's own.
func AddToGit(ctx context.Context, server Server) (added []GitSetting, err error) {
	program, err := programPath()
	if err != nil {
		return nil, err
	}
	// Git adds to a section where it stands, which may be before the user's other helpers. The final slash
	// matches the same URLs, and starts a section at the end unless the user has written one just so.
	section := "credential." + string(server) + "/."
	settings := []GitSetting{
		// The empty value cancels the helpers before it. They could answer with an old password, and would store the token.
		{section + "helper", ""},
		{section + "helper", "!" + quoteForShell(program) + " " + HelperCommand},
	}
	if server.hasPath() {
		// Otherwise git and git-lfs tell the helper only the host.
		settings = append(settings, GitSetting{section + "useHttpPath", "true"})
	}
	for i, s := range settings {
		if _, err := gitConfig(ctx, "--add", s.Name, s.Value); err != nil {
			return settings[:i], err
		}
	}
	return settings, nil
}

// RemoveFromGit undoes AddToGit. A setting that is already gone is no error.
func RemoveFromGit(ctx context.Context, added []GitSetting) error {
	for _, s := range slices.Backward(added) {
		if err := removeLast(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// removeLast removes the last occurrence of a value, since the user may have set the same one before.
// Git can only remove all of them, so the variable's other values are written again.
func removeLast(ctx context.Context, s GitSetting) error {
	listed, err := gitConfig(ctx, "--null", "--get-all", s.Name)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 { // The variable is not set.
		return nil
	}
	if err != nil {
		return err
	}
	values := strings.Split(strings.TrimSuffix(listed, "\x00"), "\x00")
	for i, value := range slices.Backward(values) {
		if value == s.Value {
			return setAll(ctx, s.Name, slices.Delete(values, i, i+1))
		}
	}
	return nil
}

func setAll(ctx context.Context, name string, values []string) error {
	if len(values) == 0 {
		_, err := gitConfig(ctx, "--unset-all", name)
		return err
	}
	action := "--replace-all"
	for _, value := range values {
		if _, err := gitConfig(ctx, action, name, value); err != nil {
			return err
		}
		action = "--add"
	}
	return nil
}

func gitConfig(ctx context.Context, args ...string) (output string, err error) {
	stdout, err := exec.CommandContext(ctx, "git", append([]string{"config", "--global"}, args...)...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("git config: %s (%w)", strings.TrimSpace(string(exit.Stderr)), err)
	}
	return string(stdout), err
}

// programPath returns this program's absolute path. It prefers the name that the user ran, which may be a
// symbolic link that outlasts an upgrade.
func programPath() (string, error) {
	resolved, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("find this program: %w", err)
	}
	if typed, err := exec.LookPath(os.Args[0]); err == nil && sameFile(typed, resolved) {
		return filepath.Abs(typed)
	}
	return resolved, nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func quoteForShell(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

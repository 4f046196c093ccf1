// Package login does the work of "refkeeper login": it gets a token from the user or the browser, remembers it
// in the user's configuration directory, and lets git use it.
package login

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// Login is a server, and the token that is remembered for it.
type Login struct {
	Server Server `json:"server"`
	Token  string `json:"token"`
	// Created says that the token was made for this login, so that logging out revokes it.
	Created bool `json:"created,omitempty"`
	// Git is what the login added to git's global configuration.
	Git []GitSetting `json:"git,omitempty"`
}

// List has one login for each server. The last is the newest, and the default.
type List []Login

// Default returns the newest login.
func (l List) Default() (_ Login, found bool) {
	if len(l) == 0 {
		return Login{}, false
	}
	return l[len(l)-1], true
}

// Find returns the login for exactly this server.
func (l List) Find(server Server) (_ Login, found bool) {
	return slices.DeleteFunc(slices.Clone(l), func(other Login) bool { return other.Server != server }).Default()
}

// Without returns the logins for all other servers.
func (l List) Without(server Server) List {
	return slices.DeleteFunc(slices.Clone(l), func(other Login) bool { return other.Server == server })
}

// file is the JSON that is stored.
type file struct {
	Logins List `json:"logins"`
}

// Path returns the name of the file that has the logins.
func Path() (string, error) {
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("there is no directory in which to remember a login: %w", err)
	}
	return filepath.Join(dir, "refkeeper", "logins.json"), nil
}

// Load returns the logins. There are none for a process that has no home directory, or that may not read it, as
// a service often has not.
func Load() (List, error) {
	path, err := Path()
	if err != nil {
		return nil, nil //nolint:nilerr // See above.
	}
	logins, err := read(path)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	return logins, err
}

func read(path string) (List, error) {
	data, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("read the logins: %w", err)
	}
	var stored file
	if err := json.Unmarshal(data, &stored); err != nil {
		return nil, fmt.Errorf(`%s is damaged (%w): delete it, and run "refkeeper login" again`, path, err)
	}
	return stored.Logins, nil
}

// Update replaces the logins with what change returns. Other processes wait to update them meanwhile, and
// those that only read see the old file or the new one.
func Update(change func(List) List) error {
	path, err := Path()
	if err != nil {
		return err
	}
	dir, err := lockDirectory(filepath.Dir(path))
	if err != nil {
		return fmt.Errorf("save the logins: %w", err)
	}
	defer dir.Close()
	logins, err := read(path)
	if err != nil {
		return err
	}
	if err := write(path, change(logins)); err != nil {
		return fmt.Errorf("save the logins: %w", err)
	}
	return nil
}

// lockDirectory makes a directory if need be, and locks it until the result is closed.
func lockDirectory(path string) (*os.File, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	_ = syscall.Flock(int(dir.Fd()), syscall.LOCK_EX) // NFS cannot lock a directory. The last update wins there.
	return dir, nil
}

func write(path string, logins List) error {
	partial, err := os.CreateTemp(filepath.Dir(path), "logins-*.partial") // Its mode is 0600.
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	encoder := json.NewEncoder(partial)
	encoder.SetIndent("", "  ")
	if err := errors.Join(encoder.Encode(file{logins}), partial.Sync(), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), path)
}

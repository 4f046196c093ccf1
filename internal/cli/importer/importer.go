// Package importer implements "refkeeper repo import". It runs on the client, with the user's own git and
// git-lfs, so the server never connects to the source.
//
// An import clones the source into a temporary bare repository, the mirror, and fetches the LFS objects into
// it. It then creates the repository on the server, and pushes the LFS objects and finally the refs.
package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/repo"
)

// Options say what to import, and what may be overwritten or left out.
type Options struct {
	// Refs are patterns of refs to import in addition to branches, tags, notes and replace refs.
	Refs []string
	// Force overwrites refs that have diverged on the server, and sets the default branch.
	Force bool
	// Prune deletes refs that the source lacks.
	Prune bool
	// SkipMissingLFS continues without the LFS objects that cannot be read.
	SkipMissingLFS bool
	// Terminal is true if progress goes to a terminal. Otherwise only a few whole lines are written.
	Terminal bool
}

// Result is what an import did. Created, Updated, Deleted and Unchanged count refs.
type Result struct {
	Repository api.Repository `json:"repository"`
	Created    int            `json:"created"`
	Updated    int            `json:"updated"`
	Deleted    int            `json:"deleted"`
	Unchanged  int            `json:"unchanged"`
	// LFSObjects counts the LFS objects, including those that the server already had.
	LFSObjects int `json:"lfs_objects"`
}

// Report is a Result with the refs that were not imported.
type Report struct {
	Result
	// LeftBehind lists the source's refs that no pattern selected, sorted by name.
	LeftBehind []string `json:"left_behind"`
}

// job is the state of one import.
type job struct {
	Options
	Report
	server *api.Client
	name   repo.Name
	from   source
	// created is true if this import created the repository.
	created bool
	// git runs outside any repository, and mirror in dir, the temporary bare clone of the source.
	git, mirror git
	dir         string
	// lfsAlternates are alternate object directories through which git-lfs finds the LFS objects of
	// local repositories.
	lfsAlternates []string
}

// Import copies the repository at address to the server, and reports progress to the client's
// Progress writer. LFS objects are sent before the refs that need them, so an interrupted import
// breaks nothing and can be repeated.
func Import(ctx context.Context, address string, server *api.Client, name repo.Name, options Options) (report Report, err error) {
	if server.Token() == "" {
		return report, api.ErrNoToken
	}
	j := &job{Options: options, server: server, name: name, git: newGit(server.Progress, options.Terminal)}
	if j.Refs, err = parsePatterns(options.Refs); err != nil {
		return report, err
	}
	if j.from, err = parseSource(address); err != nil {
		return report, err
	}
	if j.dir, err = os.MkdirTemp("", "refkeeper-import-"); err != nil {
		return report, err
	}
	defer os.RemoveAll(j.dir)
	j.mirror = j.git.withDir(j.dir).withEnv("GIT_DIR=" + j.dir)
	err = j.run(ctx)
	return j.Report, err
}

func (j *job) run(ctx context.Context) error {
	// Check the server's address and the token before a long download.
	err := j.loadRepository(ctx)
	if err != nil && api.ErrorCode(err) != "not_found" {
		return err
	}
	j.printf("Reading %s", j.from)
	if err := j.clone(ctx); err != nil {
		return err
	}
	mirrored, err := j.completeMirror(ctx)
	if err != nil {
		return err
	}
	objects, err := j.fetchLFS(ctx)
	if err != nil {
		return err
	}
	if err := j.ensureRepository(ctx); err != nil || mirrored.empty {
		return err
	}
	if err := j.pushAll(ctx, mirrored, objects); err != nil {
		return j.explainServerState(ctx, err)
	}
	return nil
}

func (j *job) pushAll(ctx context.Context, mirrored mirrorInfo, lfsObjects []string) error {
	if err := j.pushLFS(ctx, lfsObjects); err != nil {
		return err
	}
	hadBranches, err := j.hasRefs(ctx, refname.Branches)
	if err != nil {
		return err
	}
	rejected, err := j.pushRefs(ctx, mirrored.refspecs)
	if err != nil && len(rejected) == 0 || slices.Contains(rejected, refname.Branch(mirrored.defaultBranch)) {
		return err
	}
	// Some refs may have been rejected, but the default branch was not.
	return errors.Join(err, j.setDefaultBranch(ctx, mirrored.defaultBranch, j.Force || !hadBranches))
}

// explainServerState adds to a failure what the import has left on the server. It deletes nothing, because
// someone else may be pushing there and the next import reuses the LFS objects.
func (j *job) explainServerState(ctx context.Context, failure error) error {
	advice := fmt.Sprintf(`import again, or remove it with "refkeeper repo delete %s"`, j.name)
	hasRefs, err := j.hasRefs(ctx, "")
	switch {
	case err == nil && !hasRefs:
		return fmt.Errorf("%w. %s is left empty: %s", failure, j.name, advice)
	case !j.created:
		return failure
	case err == nil:
		return fmt.Errorf("%w. %s was created, and has the refs that were accepted", failure, j.name)
	}
	// This is printed separately, because an interrupted command does not print its error.
	j.printf("%s was created, and may be empty or incomplete: %s", j.name, advice)
	return failure
}

func (j *job) hasRefs(ctx context.Context, prefix string) (bool, error) {
	page, err := j.server.ListRefs(ctx, j.name.String(), api.ListRefsParams{Prefix: prefix, Limit: 1})
	return len(page.Refs) > 0, err
}

func (j *job) printf(format string, args ...any) {
	_, _ = io.WriteString(j.server.Progress, fmt.Sprintf(format, args...)+"\n") // Progress is best effort.
}

// loadRepository refuses a former name. The user may mean a new repository, and an import overwrites refs.
func (j *job) loadRepository(ctx context.Context) (err error) {
	j.Repository, err = j.server.GetRepository(ctx, j.name.String())
	if err == nil && !strings.EqualFold(j.Repository.Name, j.name.String()) {
		return fmt.Errorf(`%s was renamed to %s: import under that name, or start a new repository with "refkeeper repo create %[1]s" first`, j.name, j.Repository.Name)
	}
	return err
}

// ensureRepository creates the repository unless it exists, and checks its object format. It must run before
// any upload, which would create the repository with the default format.
func (j *job) ensureRepository(ctx context.Context) (err error) {
	format := j.mirror.outputOrEmpty(ctx, "rev-parse", "--show-object-format")
	if j.Repository.ID == "" {
		j.Repository, err = j.server.CreateRepository(ctx, api.Create{Name: j.name.String(), ObjectFormat: format})
		j.created = err == nil
	}
	if api.ErrorCode(err) == "exists" {
		err = j.loadRepository(ctx)
	}
	if err == nil && j.Repository.ObjectFormat != format {
		return fmt.Errorf("%s has the object format %s, but the source has %s: import under another name", j.name, j.Repository.ObjectFormat, format)
	}
	return err
}

// setDefaultBranch sends a request only if the default branch differs, because that request needs
// admin access.
func (j *job) setDefaultBranch(ctx context.Context, branch string, mayChange bool) error {
	err := j.loadRepository(ctx)
	if err != nil || branch == "" || j.Repository.DefaultBranch == branch {
		return err
	}
	if !mayChange {
		j.printf("The default branch stays %s, though the source's is %s: refkeeper repo default-branch changes it", j.Repository.DefaultBranch, branch)
		return nil
	}
	j.Repository, err = j.server.SetDefaultBranch(ctx, j.name.String(), api.DefaultBranch{Branch: branch})
	if err != nil {
		return fmt.Errorf("%q was imported, but could not be made the default branch: %w", branch, err)
	}
	return nil
}

// Package importer moves a repository to a server. It runs on the client, with the
// user's own git and git-lfs, so the server fetches nothing.
package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/refkeeper/refkeeper/internal/client"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/wire"
)

// Options say what may be given up.
type Options struct {
	// Force overwrites refs that have gone another way on the server, and its default branch.
	Force bool
	// Prune deletes refs that the source lacks.
	Prune bool
	// SkipMissingLFS goes on without the LFS objects that cannot be had.
	SkipMissingLFS bool
}

// Result is what a run did. The counts are of refs.
type Result struct {
	Repository wire.Repository `json:"repository"`
	Created    int             `json:"created"`
	Updated    int             `json:"updated"`
	Deleted    int             `json:"deleted"`
	Unchanged  int             `json:"unchanged"`
	// LFSObjects includes those that the server had.
	LFSObjects int `json:"lfs_objects"`
}

// job is one run.
type job struct {
	Options
	Result
	server *client.Client
	name   repo.Name
	// mirror works in a bare copy of the source.
	mirror git
	// lfsAlternates lead git-lfs to the objects of local repositories.
	lfsAlternates []string
}

// Import reports progress to the client's writer. LFS objects go before the refs that
// need them, so a run that is cut off leaves nothing broken, and the next one goes on.
func Import(ctx context.Context, typed string, server *client.Client, name repo.Name, o Options) (Result, error) {
	if server.Token() == "" {
		return Result{}, client.ErrNoToken
	}
	from, err := parseSource(typed)
	if err != nil {
		return Result{}, err
	}
	dir, err := os.MkdirTemp("", "refkeeper-import-")
	if err != nil {
		return Result{}, err
	}
	defer os.RemoveAll(dir)
	j := &job{Options: o, server: server, name: name, mirror: newGit(server.Progress)}
	err = j.run(ctx, from, dir)
	return j.Result, err
}

func (j *job) run(ctx context.Context, from source, dir string) error {
	// Before a long download, which a wrong address or token would waste.
	err := j.look(ctx)
	if err != nil && !hasCode(err, "not_found") {
		return err
	}
	j.step("Reading %s", from)
	copied, err := j.copy(ctx, from, dir)
	if err != nil {
		return err
	}
	objects, err := j.fetchLFS(ctx, copied.lfsFrom)
	if err != nil {
		return err
	}
	if err := j.create(ctx, copied.format); err != nil || copied.empty {
		return err
	}
	if err := j.pushLFS(ctx, objects); err != nil {
		return err
	}
	before, err := client.Get[wire.Refs](ctx, j.server, j.path()+"/refs?limit=1&prefix="+refname.Branches)
	if err != nil {
		return err
	}
	refused, err := j.pushRefs(ctx)
	if err != nil {
		return err
	}
	return errors.Join(refused, j.setDefaultBranch(ctx, copied.defaultBranch, j.Force || len(before.Refs) == 0))
}

func (j *job) step(format string, args ...any) {
	_, _ = io.WriteString(j.server.Progress, fmt.Sprintf(format, args...)+"\n") // Progress is a courtesy.
}

func (j *job) path() string { return fmt.Sprint("/repos/", j.name) }

func (j *job) look(ctx context.Context) (err error) {
	j.Repository, err = client.Get[wire.Repository](ctx, j.server, j.path())
	return err
}

// create comes before any upload, which would make a repository of the default format.
func (j *job) create(ctx context.Context, format string) (err error) {
	if j.Repository.ID == "" {
		j.Repository, err = client.Send[wire.Repository](ctx, j.server, http.MethodPost, "/repos", wire.Create{Name: j.name.String(), ObjectFormat: format})
	}
	if hasCode(err, "exists") {
		err = j.look(ctx)
	}
	if err == nil && j.Repository.ObjectFormat != format {
		return fmt.Errorf("%s has the object format %s, and the source %s: import under another name", j.name, j.Repository.ObjectFormat, format)
	}
	return err
}

// setDefaultBranch asks only if it must, since that needs admin access.
func (j *job) setDefaultBranch(ctx context.Context, branch string, mayChange bool) error {
	err := j.look(ctx)
	if err != nil || branch == "" || j.Repository.DefaultBranch == branch {
		return err
	}
	if !mayChange {
		j.step("The default branch stays %s, though the source's is %s: refkeeper repo default-branch changes it", j.Repository.DefaultBranch, branch)
		return nil
	}
	j.Repository, err = client.Send[wire.Repository](ctx, j.server, http.MethodPut, j.path()+"/default-branch", wire.DefaultBranch{Branch: branch})
	if err != nil {
		return fmt.Errorf("the refs were sent, but %q could not be made the default branch: %w", branch, err)
	}
	return nil
}

func hasCode(err error, code string) bool {
	var refusal *wire.Error
	return errors.As(err, &refusal) && refusal.Code == code
}

package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/refname"
)

// source is where a repository comes from.
type source struct {
	// address is an absolute path, or a URL that has no password.
	address string
	local   bool
	// dir is the directory, of a path or a file:// URL.
	dir string
	// web is the whole URL, if it is HTTP.
	web *url.URL
}

// String leaves out a user's name too, which some sites take for a token.
func (s source) String() string {
	if s.web == nil {
		return s.address
	}
	return s.site() + s.web.EscapedPath()
}

func (s source) site() string { return s.web.Scheme + "://" + s.web.Host }

func parseSource(typed string) (source, error) {
	if _, err := os.Stat(typed); err == nil {
		path, err := filepath.Abs(typed)
		return source{address: path, local: true, dir: path}, err
	}
	address := strings.TrimRight(strings.TrimSpace(typed), "/")
	if !strings.Contains(address, ":") {
		return source{}, fmt.Errorf("the source %q is neither a directory nor a URL", typed)
	}
	if u, err := url.Parse(address); err == nil && u.Scheme == "file" {
		return source{address: address, dir: u.Path}, nil
	}
	if !strings.HasPrefix(address, "http://") && !strings.HasPrefix(address, "https://") {
		return source{address: address}, nil
	}
	u, err := url.Parse(address)
	if err != nil {
		return source{}, errors.New(`the source is not a valid URL: in a password, write "/" as %2F, "#" as %23, "?" as %3F and "%" as %25`)
	}
	bare := *u
	if _, has := u.User.Password(); has {
		bare.User = nil
	}
	return source{address: bare.String(), web: u}, nil
}

// reader returns a git that can read the source.
func (s source) reader(g git) git {
	if password, has := s.password(); has {
		return g.as(s.site(), s.web.User.Username(), password)
	}
	return g
}

func (s source) password() (string, bool) {
	if s.web == nil {
		return "", false
	}
	return s.web.User.Password()
}

// contents describe the mirror.
type contents struct {
	format, defaultBranch string
	empty                 bool
	// lfsFrom has the password, if any, for the LFS objects that are not at hand.
	lfsFrom source
}

// copy makes dir the mirror. It borrows the objects of a local source.
func (j *job) copy(ctx context.Context, from source, dir string) (c contents, err error) {
	outside := j.mirror
	if from.dir != "" && outside.at(from.dir).isPartial(ctx) {
		return c, fmt.Errorf("%s is a partial clone, and lacks some objects: run git fetch --refetch --no-filter there", from)
	}
	err = from.reader(j.mirror).with("clone.defaultRemoteName=origin").show(ctx, "clone", "--bare", "--shared", "--template=", "--quiet", "--progress",
		"--config", "remote.origin.fetch=+refs/notes/*:refs/notes/*", "--", from.address, dir)
	if err != nil {
		return c, fmt.Errorf("%s could not be read: %w", from, err)
	}
	j.mirror.dir = dir
	if j.mirror.ask(ctx, "rev-parse", "--is-shallow-repository") == "true" {
		return c, fmt.Errorf("%s is shallow, and lacks its older history: run git fetch --unshallow there", from)
	}
	c = contents{
		format:  j.mirror.ask(ctx, "rev-parse", "--show-object-format"),
		empty:   j.mirror.ask(ctx, "rev-parse", "--all") == "",
		lfsFrom: from,
	}
	var upstream string
	if from.dir != "" {
		err = j.borrowLFS(ctx, outside.at(from.dir))
	}
	if from.local && err == nil {
		// A clone may have any branch checked out, and only the LFS objects that it has needed.
		clone := outside.at(from.dir)
		upstream = strings.Replace(clone.ask(ctx, "symbolic-ref", "refs/remotes/origin/HEAD"), "refs/remotes/origin/", refname.Branches, 1)
		c.lfsFrom, err = j.adoptOrigin(ctx, clone)
	}
	c.defaultBranch = cmp.Or(j.branch(ctx, upstream), j.branch(ctx, "HEAD"))
	return c, cmp.Or(err, ctx.Err())
}

// branch returns the short name of the branch that ref is or points to, if that exists.
func (j *job) branch(ctx context.Context, ref string) string {
	name, isBranch := strings.CutPrefix(j.mirror.ask(ctx, "rev-parse", "--verify", "--symbolic-full-name", ref), refname.Branches)
	if !isBranch {
		return ""
	}
	return name
}

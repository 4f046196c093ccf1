package contents

import (
	"cmp"
	"context"
	"strings"
	"time"
	"unicode"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/repo/landing"
)

// CommitRequest asks for a commit. It has at most one of Parent, From and Orphan, and
// needs none of them in a repository without branches.
type CommitRequest struct {
	// Branch is the branch to commit to. Empty means the default branch.
	Branch string
	// Parent is the id of the commit that an existing branch must point at. It may be abbreviated.
	Parent string
	// From is the revision that a new branch starts at.
	From string
	// Orphan starts a new branch without a parent.
	Orphan bool
	// Rebase takes Parent as the commit that the changes were made against, wherever the branch is now. Key then
	// tells the request from an earlier one that is otherwise equal.
	Rebase bool
	Key    string

	Message string
	// Author defaults to the caller, and Committer to the author. A zero time means now.
	Author, Committer object.Person
	Edits             []Edit
	// Patch, unless it is nil, is applied in place of Edits, as "git apply --cached" would apply it.
	Patch      []byte
	AllowEmpty bool

	// ChargeMemory, if set, is called before replacements or a patch read or build a file of that size.
	// An error from it stops the commit.
	ChargeMemory func(size int64) error
}

// CreateCommit makes a commit and moves the branch to it. Without Rebase, it fails if the branch has moved meanwhile.
func (w *Writer) CreateCommit(ctx context.Context, p CommitRequest) (Landed, error) {
	if p.Rebase {
		return w.commitAndRebase(ctx, p)
	}
	if p.Key != "" {
		return Landed{}, invalid(`"key" is only for a commit with "rebase"`)
	}
	update, err := w.newUpdateCommand(w.fullBranchName(p.Branch), p.Parent)
	if err != nil {
		return Landed{}, err
	}
	parent, err := w.parentFor(ctx, p, update)
	if err != nil {
		return Landed{}, err
	}
	commit, objects, err := w.buildCommit(ctx, p, parent)
	if err != nil {
		return Landed{}, err
	}
	update.New = commit.ID
	return Landed{Commit: commit, Update: update}, w.push(ctx, update, objects)
}

// buildCommit returns the commit that a request asks for, and all its new objects. parent may be object.None.
func (w *Writer) buildCommit(ctx context.Context, p CommitRequest, parent object.ID) (commit Commit, _ []object.Object, err error) {
	commit, err = p.newCommit(w.caller.User, time.Now())
	if err != nil {
		return commit, nil, err
	}
	before := w.Format.EmptyTree()
	if parent != object.None {
		commit.Parents = []object.ID{parent}
		if before, err = w.peel(ctx, parent, object.Tree); err != nil {
			return commit, nil, err
		}
	}
	e := &editor{reader: w.Reader, added: map[object.ID]bool{}}
	if commit.Tree, err = e.applyRequest(ctx, before, p); err != nil {
		return commit, nil, err
	}
	if commit.Tree == before && !p.AllowEmpty {
		return commit, nil, fault.New(fault.NoChange, "nothing to commit: no file would change")
	}
	made, err := w.Format.NewCommit(commit.Tree, commit.Parents, commit.Committer, commit.description())
	if err != nil {
		return commit, nil, fault.Errorf(fault.Rejected, "rejected: %w", err)
	}
	commit.ID = made.ID
	return commit, append(e.objects, made), nil
}

func (w *Writer) fullBranchName(typed string) string {
	typed = refname.Trim(typed)
	if typed == "" || typed == "HEAD" {
		return w.Head
	}
	return refname.Branch(typed)
}

// parentFor returns the new commit's parent, if it has one. A new branch needs From or Orphan, so that
// a misspelt name does not start a history of its own.
func (w *Writer) parentFor(ctx context.Context, p CommitRequest, update protocol.Command) (object.ID, error) {
	exists := update.Old != object.None
	switch {
	case exists && (p.From != "" || p.Orphan), p.From != "" && p.Orphan:
		return object.None, invalid(`give only one of "parent", "from" and "orphan"`)
	case p.From != "":
		return w.ResolveCommit(ctx, p.From)
	case !exists && !p.Orphan && w.refs.Get(w.Head).ID != object.None:
		return object.None, invalid(`%s does not exist: to start it, give "from" with a revision, or "orphan"`, update.Ref)
	}
	return update.Old, nil
}

// newCommit returns a commit that has only its author, committer and message.
func (p CommitRequest) newCommit(user string, now time.Time) (commit Commit, err error) {
	now = now.UTC()
	if commit.Author, err = withDefaults(p.Author, object.Person{Name: user, Time: now}); err != nil {
		return commit, err
	}
	if commit.Committer, err = withDefaults(p.Committer, object.Person{Name: commit.Author.Name, Email: commit.Author.Email, Time: now}); err != nil {
		return commit, err
	}
	commit.Message, err = landing.CleanMessage(p.Message)
	return commit, err
}

// withDefaults fills in p's empty fields from other. If p has a name, it never gets other's email address.
func withDefaults(p, other object.Person) (object.Person, error) {
	p.Name = strings.TrimSpace(p.Name)
	p.Email = strings.TrimSpace(p.Email)
	if p.Name == "" {
		p.Name = other.Name
		p.Email = cmp.Or(p.Email, other.Email)
	}
	if p.Time.IsZero() {
		p.Time = other.Time
	}
	p.Time = p.Time.Truncate(time.Second)
	text := p.Name + p.Email
	switch {
	case strings.ContainsAny(text, "<>") || strings.ContainsFunc(text, unicode.IsControl) || len(text) > maxPathSize:
		return p, invalid("the name %.80q or the email address %.80q is too long, or has <, > or a control character", p.Name, p.Email)
	case p.Time.Unix() < 0 || p.Time.Unix() > maxUnixTime:
		return p, invalid("a commit cannot have the time %s", p.Time.Format(time.RFC3339))
	}
	return p, nil
}

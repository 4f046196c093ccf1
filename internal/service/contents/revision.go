package contents

import (
	"cmp"
	"context"
	"regexp"
	"strconv"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/refname"
)

const (
	minAbbreviation = 4
	// maxSteps bounds the parents that one revision may follow.
	maxSteps = 10_000
)

var (
	suffixPattern = regexp.MustCompile(`^(?:\^\{(|commit|tree)\}|([~^])([0-9]{0,9}))`)
	// describedPattern matches what git describe prints, such as v1.2-3-gabc1234.
	describedPattern = regexp.MustCompile(`.-[0-9]+-g([0-9a-f]+)$`)
)

// Resolve finds the object that a revision names. A revision begins with a ref's name, a full or abbreviated id, or the
// output of git describe. Any of ~N, ^N, ^{}, ^{commit} and ^{tree} may follow. An empty revision is HEAD.
func (r *Reader) Resolve(ctx context.Context, revision string) (object.ID, error) {
	revision = cmp.Or(refname.Trim(revision), "HEAD")
	name, rest := revision, ""
	if i := strings.IndexAny(revision, "~^"); i >= 0 {
		name, rest = revision[:i], revision[i:]
	}
	id, err := r.resolveName(ctx, name)
	for steps := 0; err == nil && rest != ""; {
		suffix := suffixPattern.FindStringSubmatch(rest)
		if suffix == nil {
			return object.None, invalid("%.200q is not a revision: it may end only with ~N, ^N, ^{}, ^{commit} or ^{tree}", revision)
		}
		rest = rest[len(suffix[0]):]
		typeName, operator, digits := suffix[1], suffix[2], suffix[3]
		n, _ := strconv.Atoi(cmp.Or(digits, "1")) // The pattern admits only small numbers.
		steps += max(n, 1)
		if steps > maxSteps {
			return object.None, invalid("%.200q goes back more than %d commits", revision, maxSteps)
		}
		id, err = r.applySuffix(ctx, id, typeName, operator, n)
	}
	return id, err
}

func (r *Reader) applySuffix(ctx context.Context, id object.ID, typeName, operator string, n int) (_ object.ID, err error) {
	if operator == "" {
		want, _ := object.ParseType(typeName)
		return r.peel(ctx, id, want)
	}
	id, err = r.peel(ctx, id, object.Commit)
	if operator == "^" && n > 0 && err == nil {
		return r.parent(ctx, id, n)
	}
	for ; n > 0 && err == nil; n-- {
		id, err = r.parent(ctx, id, 1)
	}
	return id, err
}

// ResolveCommit is Resolve for a revision that must be a commit, or a tag of one.
func (r *Reader) ResolveCommit(ctx context.Context, revision string) (object.ID, error) {
	id, err := r.Resolve(ctx, revision)
	if err != nil {
		return object.None, err
	}
	return r.peel(ctx, id, object.Commit)
}

// ResolveObject is Resolve for a client of git's protocol, which may also send REVISION:PATH
// for the file or directory at a path.
func (r *Reader) ResolveObject(ctx context.Context, text string) (object.ID, error) {
	revision, typedPath, hasPath := strings.Cut(text, ":")
	if hasPath && revision == "" {
		return object.None, invalid("%.200q is not a revision: it needs a ref or an id before the colon", text)
	}
	id, err := r.Resolve(ctx, revision)
	if err != nil || !hasPath {
		return id, err
	}
	path, err := ParsePath(typedPath)
	if err != nil {
		return object.None, err
	}
	entry, err := r.Stat(ctx, id, path)
	if err == nil && entry.Mode == object.ModeSubmodule {
		// A pusher can give a submodule any id, including that of a hidden commit.
		return object.None, invalid("%q is a submodule", path)
	}
	return entry.ID, err
}

// resolveName prefers a full id to a ref, and a ref to an abbreviation, as git does. It is the only
// place where a Reader takes an id from a caller, so it finds only visible objects.
func (r *Reader) resolveName(ctx context.Context, name string) (object.ID, error) {
	if id, err := r.Format.ParseID(name); err == nil {
		found, err := r.objects.Has(ctx, id)
		if err == nil && !found {
			err = fault.Errorf(fault.NoSuchRevision, "no such revision: there is no object %s", name)
		}
		return id, err
	}
	ref, refErr := r.Ref(name)
	digits := name
	if described := describedPattern.FindStringSubmatch(name); described != nil {
		digits = described[1]
	}
	if refErr == nil || !isAbbreviation(digits) {
		return ref.ID, refErr
	}
	ids, err := r.objects.WithPrefix(ctx, strings.ToLower(digits), 2)
	switch {
	case err != nil:
		return object.None, err
	case len(ids) == 0:
		return object.None, refErr
	case len(ids) > 1:
		return object.None, invalid("more than one object's id begins with %s: give more digits", digits)
	}
	return ids[0], nil
}

func isAbbreviation(text string) bool {
	return len(text) >= minAbbreviation && strings.Trim(text, "0123456789abcdefABCDEF") == ""
}

func (r *Reader) parent(ctx context.Context, id object.ID, n int) (object.ID, error) {
	c, err := r.Commit(ctx, id)
	if err != nil {
		return object.None, err
	}
	if n > len(c.Parents) {
		return object.None, fault.Errorf(fault.NoSuchRevision, "no such revision: commit %s has no parent number %d", id, n)
	}
	return c.Parents[n-1], nil
}

// peel follows tags, and a commit to its tree, up to an object of the wanted type. If no type is
// given, it stops at the first object that is not a tag.
func (r *Reader) peel(ctx context.Context, id object.ID, want object.Type) (object.ID, error) {
	for {
		t, _, err := r.objects.Unchecked.Type(ctx, id)
		switch {
		case err != nil:
			return object.None, err
		case t == want, !want.Valid() && t != object.Tag:
			return id, nil
		case t != object.Tag && (t != object.Commit || want != object.Tree):
			return object.None, invalid("%s is a %s, not a %s", id, t, want)
		}
		data, err := r.read(ctx, id, t)
		if err != nil {
			return object.None, err
		}
		for link, err := range r.Format.Links(object.Object{ID: id, Type: t, Data: data}) {
			if err != nil {
				return object.None, err
			}
			id = link.ID
			break
		}
	}
}

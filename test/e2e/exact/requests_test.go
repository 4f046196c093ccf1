package exact

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

// nextRequest chooses a request, and the client that sends it.
func (s *scenario) nextRequest() (client, request) {
	r := request{version: pick(s.dice, 0, 2), overSSH: s.oneIn(4), noOfsDelta: s.oneIn(5)}
	if r.noOfsDelta {
		r.cases = append(r.cases, "no ofs-delta")
	}
	isShallow := func(c client) bool { return len(c.shallow) > 0 }
	switch kind := s.IntN(16); {
	case kind < 3 || s.step == 0:
	case kind < 5:
		return s.empty, s.fetchByID(s.empty, r)
	case kind < 7:
		if from, ok := s.pickClient(func(c client) bool { return c.filter != "" && len(s.promised(c)) > 0 }); ok {
			return from, s.lazyFetch(from, r)
		}
	case kind < 8:
		if from, ok := s.pickClient(func(c client) bool { return c.filter == "" }); ok {
			return from, s.fetchPack(r)
		}
	case kind < 9:
		if from, ok := s.pickClient(func(client) bool { return true }); ok {
			return from, s.fetchByID(from, r)
		}
	default:
		if from, ok := s.pickClient(func(c client) bool { return isShallow(c) == (kind < 13) }); ok {
			return from, s.fetch(from, r)
		}
	}
	return client{}, s.clone(r)
}

func (s *scenario) pickClient(suits func(client) bool) (client, bool) {
	suitable := slices.DeleteFunc(slices.Clone(s.clients), func(c client) bool { return !suits(c) })
	if len(suitable) == 0 {
		return client{}, false
	}
	return pick(s.dice, suitable...), true
}

func (s *scenario) clone(r request) request {
	r.add("clone", pick(s.dice, "--bare", "--bare", "--mirror"))
	r.cases = append(r.cases, "clone")
	if s.oneIn(2) {
		r.cover(s.shallowOption())
	}
	if s.oneIn(2) {
		r.add("--filter=" + s.filter(&r))
	}
	if s.oneIn(4) {
		r.cover("--no-tags")
	}
	if s.oneIn(3) {
		r.add("--single-branch", "--branch="+s.refName("refs/heads/"))
	} else {
		r.add("--no-single-branch")
	}
	r.add(origin, ".")
	return r
}

// beginFetch adds the options that every "git fetch" may have.
func (s *scenario) beginFetch(from client, r *request) {
	r.add("fetch", "--force")
	switch s.IntN(4) {
	case 0:
		r.cover("--tags")
	case 1:
		r.cover("--no-tags")
	}
	switch {
	case len(from.shallow) > 0 && !s.oneIn(4):
		deepen := fmt.Sprint("--deepen=", 1+s.IntN(4))
		r.cover(pick(s.dice, "--unshallow", deepen, deepen, s.shallowOption(), s.shallowOption()))
	case s.oneIn(5):
		r.cover(s.shallowOption())
	}
	// A partial client repeats the filter that it was made with.
	switch {
	case len(from.objects) == 0:
		if s.oneIn(2) {
			r.add("--filter=" + s.filter(r))
		}
	case from.filter != "":
		r.cases = append(r.cases, "partial client")
	case len(from.shallow) == 0:
		r.cases = append(r.cases, "complete client")
	}
	if len(from.shallow) > 0 {
		r.cases = append(r.cases, "shallow client")
	}
}

func (s *scenario) fetch(from client, r request) request {
	s.beginFetch(from, &r)
	if s.oneIn(3) {
		r.add("--prune")
	}
	branch := pick(s.dice, "*", "*", "main", s.refName("refs/heads/"))
	r.add("origin", "refs/heads/"+branch+":refs/heads/"+branch)
	return r
}

func (s *scenario) fetchByID(from client, r request) request {
	s.beginFetch(from, &r)
	r.add("origin")
	for range 1 + s.IntN(3) {
		id := s.history.objects.pick(s.dice, s.reachable, pick(s.dice, object.Commit, object.Tree, object.Blob, object.Tag))
		r.add(fmt.Sprintf("%s:refs/wanted/%[1]s", id))
		if !from.objects[id] {
			r.cases = append(r.cases, "want "+s.history.objects[id].kind.String())
		}
	}
	return r
}

// fetchPack is the only command of git that does not ask for a thin pack. It cannot speak HTTP by itself.
func (s *scenario) fetchPack(r request) request {
	r.overSSH = true
	r.cases = append(r.cases, "no thin-pack")
	r.add("fetch-pack")
	if s.oneIn(2) {
		r.add("--include-tag")
	}
	if s.oneIn(4) {
		r.cover(s.shallowOption())
	}
	r.add(origin, "refs/heads/main")
	return r
}

// promised returns the trees and blobs that a client lacks, and that both its refs and the servers' reach.
func (s *scenario) promised(c client) idSet {
	ids := s.history.objects.reach(slices.Collect(maps.Values(c.refs)), c.shallow).without(c.objects)
	maps.DeleteFunc(ids, func(id object.ID, _ bool) bool {
		kind := s.history.objects[id].kind
		return !s.reachable[id] || kind != object.Tree && kind != object.Blob
	})
	return ids
}

// lazyFetch reads an object that a partial client lacks.
func (s *scenario) lazyFetch(from client, r request) request {
	r.lazy = true
	r.cases = append(r.cases, "lazy fetch")
	r.add("cat-file", "-s", s.history.objects.pick(s.dice, s.promised(from), pick(s.dice, object.Tree, object.Blob)).String())
	return r
}

// refName returns the name of a ref that begins with prefix, without the prefix.
func (s *scenario) refName(prefix string) string {
	names := slices.DeleteFunc(sortedKeys(s.history.refs[s.step]), func(name string) bool { return !strings.HasPrefix(name, prefix) })
	return strings.TrimPrefix(pick(s.dice, names...), prefix)
}

// shallowOption returns an option that makes any client shallow.
func (s *scenario) shallowOption() string {
	switch s.IntN(4) {
	case 0:
		return fmt.Sprint("--shallow-since=", pick(s.dice, s.history.dates[s.step]...)+s.IntN(2))
	case 1:
		return "--shallow-exclude=" + s.refName(pick(s.dice, "refs/heads/", "refs/tags/"))
	}
	return fmt.Sprint("--depth=", pick(s.dice, 1, 1, 2, 3, 5, 9))
}

func (s *scenario) filter(r *request) string {
	if s.oneIn(5) {
		r.cases = append(r.cases, "combine:")
		return "combine:" + s.simpleFilter(r) + "+" + s.simpleFilter(r)
	}
	return s.simpleFilter(r)
}

func (s *scenario) simpleFilter(r *request) string {
	kind := pick(s.dice, "blob:none", "blob:limit", "tree:", "tree:", "object:type", "sparse:oid")
	r.cases = append(r.cases, kind)
	switch kind {
	case "blob:limit": // Some files have exactly 33 or 990 bytes.
		return kind + "=" + pick(s.dice, "0", "33", "34", "990", "1k", "1k", "1k")
	case "tree:":
		return fmt.Sprint(kind, s.IntN(5))
	case "object:type":
		return kind + "=" + pick(s.dice, "commit", "tree", "blob", "tag")
	case "sparse:oid":
		i := s.IntN(len(sparsePatterns))
		return kind + "=" + pick(s.dice, fmt.Sprint("patterns:", i), gittest.Blob(s.format, sparsePatterns[i]).ID.String())
	}
	return kind
}

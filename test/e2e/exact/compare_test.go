package exact

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// A comparison holds the outcomes of one request, from the server under test and from stock git.
type comparison struct {
	runner
	stockDir  string
	all       objects
	request   request
	before    client
	got, want outcome
}

// check returns the ways in which the server under test was wrong.
func (c comparison) check() error {
	got, want := c.got.result.Code, c.want.result.Code
	switch {
	case got < 0 || want < 0:
		return errors.New("a command hung or was killed")
	case got == 0 && want == 0:
		return errors.Join(c.checkRefs(), c.checkObjects(), c.checkPacks(), c.checkConnected(),
			c.checkEqual("shallow commits", c.got.shallow, c.want.shallow))
	case got == 0 && c.stockWithheldAWant():
		return errors.Join(c.checkPacks(), c.checkConnected())
	case got == 0 || want == 0:
		return errors.New("only one of the commands succeeded")
	}
	return nil
}

// stockWithheldAWant reports whether stock git left out a wanted tree or blob, or the target of a wanted tag,
// because a partial client's haves or other wants reach it. The client then fails, and a server may do better.
func (c comparison) stockWithheldAWant() bool {
	claimed := c.claimed()
	if c.want.filter != "" && len(c.want.packs) > len(c.before.packs) {
		maps.Copy(claimed, c.belowTwiceReachedWants())
	}
	return slices.ContainsFunc(sortedKeys(c.want.wants), func(id object.ID) bool {
		return claimed[c.all.peel(id)] && !c.want.objects[c.all.peel(id)]
	})
}

// unlessEmpty returns an error that lists ids, if there are any.
func (c comparison) unlessEmpty(problem string, ids idSet) error {
	if len(ids) == 0 {
		return nil
	}
	return fmt.Errorf("%s, %s", problem, c.all.describe(ids))
}

func (c comparison) checkEqual(what string, got, want idSet) error {
	return errors.Join(c.unlessEmpty("missing "+what, want.without(got)), c.unlessEmpty("extra "+what, got.without(want)))
}

func (c comparison) checkRefs() (err error) {
	names := maps.Clone(c.got.refs)
	maps.Copy(names, c.want.refs)
	for _, name := range sortedKeys(names) {
		got, want := c.got.refs[name], c.want.refs[name]
		// Git follows a tag once it has the target. checkObjects decides whether it may have that.
		followed := want == object.None && strings.HasPrefix(name, "refs/tags/") && !c.want.objects[c.all.peel(got)]
		if got != want && !followed {
			err = errors.Join(err, fmt.Errorf("%s is %q, want %q", name, got, want))
		}
	}
	if c.got.head != c.want.head {
		err = errors.Join(err, fmt.Errorf("HEAD is %q, want %q", c.got.head, c.want.head))
	}
	return err
}

func (c comparison) checkObjects() error {
	if len(c.before.objects) == 0 || c.request.lazy { // The client has sent no haves.
		return errors.Join(
			c.unlessEmpty("missing objects", c.want.objects.without(c.got.objects)),
			c.unlessEmpty("extra objects", c.unexcused(c.got.objects.without(c.want.objects))))
	}
	missing := c.missing()
	unclaimed := missing.without(c.claimed())
	return errors.Join(
		c.unlessEmpty("missing objects", unclaimed),
		c.unlessEmpty("missing objects that stock git sent although the client's history reaches them", missing.without(unclaimed)),
		c.unlessEmpty("extra objects", c.unexcused(c.extra())))
}

// missing returns what an incremental fetch left out, of all that the client's refs and wants reach.
func (c comparison) missing() idSet {
	roots := slices.AppendSeq(sortedKeys(c.want.wants), maps.Values(c.want.refs))
	missing := c.want.objects.without(c.got.objects)
	return missing.without(missing.without(c.all.reach(roots, c.want.shallow)))
}

// extra returns what an incremental fetch should not have brought. Two correct servers may differ in how
// much they send of the history that the client has claimed, and in the tags that they include for it.
// Anything else that stock git did not send is beyond the wants, the shallow boundary or the filter.
func (c comparison) extra() idSet {
	extra := c.got.objects.without(c.want.objects)
	roots := slices.Concat(sortedKeys(c.got.wants), sortedKeys(c.before.shallow.without(c.want.shallow)))
	wanted, claimed := c.all.reach(roots, c.want.shallow), c.claimed()
	// Git also includes the tags of objects that it only considered as bases, which may lie beyond a new boundary.
	taggable := c.all.reach(roots, nil)
	includesTags := !slices.Contains(c.request.args, "--no-tags")
	maps.DeleteFunc(extra, func(id object.ID, _ bool) bool {
		if target := c.all.peel(id); target != id {
			return includesTags && taggable[target] && claimed[target]
		}
		return wanted[id] && claimed[id]
	})
	return extra
}

// claimed returns all that the client's objects reached before the request. A partial client lacks some of it.
func (c comparison) claimed() idSet {
	return c.all.reach(sortedKeys(c.before.objects), c.before.shallow)
}

func (c comparison) checkPacks() (err error) {
	for name, pack := range c.got.packs {
		if _, old := c.before.packs[name]; old {
			continue
		}
		err = errors.Join(err, c.unlessEmpty("objects twice in one pack", pack.repeated))
		if pack.hasOfsDeltas && c.request.noOfsDelta {
			err = errors.Join(err, errors.New("a pack has offset deltas, which the client did not ask for"))
		}
	}
	return err
}

func (c comparison) checkConnected() error {
	if result := c.fsck(c.got.client); result.Code != 0 {
		return fmt.Errorf("the client is not connected: %v", result)
	}
	return nil
}

package protocol

import (
	"io"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/refname"
)

const (
	pushCapabilities  = "report-status report-status-v2 delete-refs side-band-64k quiet atomic ofs-delta push-options"
	fetchCapabilities = "multi_ack multi_ack_detailed no-done thin-pack side-band side-band-64k ofs-delta shallow" +
		" deepen-since deepen-not deepen-relative no-progress include-tag filter" +
		" allow-tip-sha1-in-want allow-reachable-sha1-in-want"
)

// Refs is a repository's refs, however they are stored.
type Refs interface {
	// Get returns the named ref, with an ID of None if there is none.
	Get(name string) object.Ref
	// Scan yields the refs whose names begin with prefix, in order.
	Scan(prefix string) iter.Seq[object.Ref]
}

// Listing is the refs of a repository, as they are advertised to a client.
type Listing struct {
	Format object.Format
	// Head is the branch that HEAD names, which need not exist.
	Head string
	Refs Refs
}

// AdvertisePush writes the refs and capabilities that a push begins with. It lists the refs that shown has,
// except for those under refname.Landings: git would refuse by itself a landing that does not descend
// from such a ref. haves are further commits whose history the client need not send.
func (l Listing) AdvertisePush(w io.Writer, shown refname.Selection, haves []object.ID) error {
	a := advertisement{packetWriter{w: w}, l.Format, pushCapabilities + " object-format=" + string(l.Format)}
	for ref := range l.selected(shown) {
		if !strings.HasPrefix(ref.Name, refname.Landings) {
			a.writeRef(ref.ID, ref.Name)
		}
	}
	for _, id := range haves {
		a.writeRef(id, ".have")
	}
	return a.finish()
}

// selected yields the refs of a selection, in order. It looks up a plain name, and for a pattern it scans
// only the refs that begin with the text before the first wildcard.
func (l Listing) selected(selection refname.Selection) iter.Seq[object.Ref] {
	var names, prefixes []string
	for _, pattern := range selection {
		if prefix, _, wild := strings.Cut(pattern, "*"); wild {
			prefixes = append(prefixes, prefix)
		} else {
			names = append(names, pattern)
		}
	}
	prefixes = refname.DistinctPrefixes(prefixes)
	names = slices.DeleteFunc(names, func(name string) bool { return hasAnyPrefix(name, prefixes) })
	starts := slices.Compact(slices.Sorted(slices.Values(slices.Concat(names, prefixes))))
	return func(yield func(object.Ref) bool) {
		for _, start := range starts {
			candidates := l.Refs.Scan(start)
			if slices.Contains(names, start) {
				candidates = slices.Values([]object.Ref{l.Refs.Get(start)})
			}
			for ref := range candidates {
				if ref.ID != object.None && selection.Has(ref.Name) && !yield(ref) {
					return
				}
			}
		}
	}
}

func hasAnyPrefix(name string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// stockGit matches git's own User-Agent, and the SSH programs that git runs. It does
// not match libraries that pose as git, such as "git/1.0" and "git/2.0 (libgit2 1.5.1)".
var stockGit = regexp.MustCompile(`^(git/[2-9]\.\d+\.|SSH-2\.0-(OpenSSH|PuTTY))`)

// AdvertiseFirstPush writes the advertisement of a repository that a push may create. client is the
// caller's User-Agent or SSH version line.
//
// Stock git is offered both object formats, and picks its own. Other clients are offered
// only SHA-1: the protocol allows several values, but go-git refuses a second one.
func AdvertiseFirstPush(w io.Writer, client string) error {
	a := advertisement{packetWriter{w: w}, object.SHA1, pushCapabilities + " object-format=sha1"}
	if stockGit.MatchString(client) {
		a.capabilities += " object-format=sha256"
	}
	return a.finish()
}

// AdvertiseFetch writes the refs and capabilities that a version 0 fetch begins with.
func (l Listing) AdvertiseFetch(w io.Writer) error {
	a := advertisement{packetWriter{w: w}, l.Format, fetchCapabilities + " object-format=" + string(l.Format)}
	if head := l.Refs.Get(l.Head); head.ID != object.None {
		a.capabilities += " symref=HEAD:" + l.Head
		a.writeRef(head.ID, "HEAD")
	}
	for ref := range l.Refs.Scan("") {
		a.writeRef(ref.ID, ref.Name)
		if ref.Peeled != object.None {
			a.writeRef(ref.Peeled, ref.Name+"^{}")
		}
	}
	return a.finish()
}

// AdvertiseCommands writes the capabilities that a version 2 session begins with.
func AdvertiseCommands(w io.Writer, f object.Format) error {
	out := packetWriter{w: w}
	out.line("version 2")
	out.line(agent)
	out.line("ls-refs=unborn")
	out.line("fetch=shallow wait-for-done filter sideband-all")
	out.line("server-option")
	out.line("object-format=", string(f))
	return out.finish()
}

// advertisement is a version 0 list of refs, whose first line carries the capabilities.
type advertisement struct {
	packetWriter
	format       object.Format
	capabilities string // Empty once sent.
}

func (a *advertisement) writeRef(id object.ID, name string) {
	if a.capabilities == "" {
		a.refLine(a.format, id, " ", name)
		return
	}
	a.refLine(a.format, id, " ", name, "\x00", a.capabilities, " ", agent)
	a.capabilities = ""
}

func (a *advertisement) finish() error {
	if a.capabilities != "" {
		a.writeRef(object.None, "capabilities^{}")
	}
	return a.packetWriter.finish()
}

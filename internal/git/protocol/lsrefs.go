package protocol

import (
	"io"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/refname"
)

// tooManyPrefixes is the count from which git ignores all prefixes. They are only a hint.
const tooManyPrefixes = 65536

// LsRefs is a request for refs.
type LsRefs struct {
	symrefs, peel, unborn bool
	// prefixes are sorted, and none begins with another.
	prefixes []string
}

// ParseLsRefs reads the arguments of the command.
func ParseLsRefs(arguments []string) (LsRefs, error) {
	var request LsRefs
	var prefixes []string
	for _, argument := range arguments {
		prefix, isPrefix := strings.CutPrefix(argument, "ref-prefix ")
		switch {
		case isPrefix:
			prefixes = append(prefixes, prefix)
		case argument == "symrefs":
			request.symrefs = true
		case argument == "peel":
			request.peel = true
		case argument == "unborn":
			request.unborn = true
		default:
			return LsRefs{}, malformed("unknown argument of ls-refs", argument)
		}
	}
	if len(prefixes) == 0 || len(prefixes) >= tooManyPrefixes {
		prefixes = []string{""}
	}
	request.prefixes = refname.DistinctPrefixes(prefixes)
	return request, nil
}

// Answer writes the refs that were asked for.
func (r LsRefs) Answer(w io.Writer, l Listing) error {
	out := packetWriter{w: w}
	if hasAnyPrefix("HEAD", r.prefixes) {
		r.writeHead(&out, l)
	}
	for _, prefix := range r.prefixes {
		for ref := range l.Refs.Scan(prefix) {
			r.writeRef(&out, l.Format, ref)
		}
	}
	return out.finish()
}

func (r LsRefs) writeHead(out *packetWriter, l Listing) {
	switch id := l.Refs.Get(l.Head).ID; {
	case id != object.None && r.symrefs:
		out.line(id.String(), " HEAD symref-target:", l.Head)
	case id != object.None:
		out.line(id.String(), " HEAD")
	case r.unborn && r.symrefs:
		out.line("unborn HEAD symref-target:", l.Head)
	}
}

func (r LsRefs) writeRef(out *packetWriter, f object.Format, ref object.Ref) {
	if r.peel && ref.Peeled != object.None {
		out.refLine(f, ref.ID, " ", ref.Name, " peeled:", ref.Peeled.String())
	} else {
		out.refLine(f, ref.ID, " ", ref.Name)
	}
}

package protocol

import (
	"bytes"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pktline"
)

// Lookup is how a server finds the objects that one client may see.
type Lookup struct {
	Has     func(object.ID) (bool, error)
	Resolve func(revision string) (object.ID, error)
}

// Narrow takes out of a fetch the haves and shallow commits that lookup does not find, and
// has lookup resolve what a filter names. After that the wants are the only way in which
// the request can make git tell of an object.
func (f *Fetch) Narrow(lookup Lookup) (err error) {
	offeredHaves := len(f.Haves) > 0
	found := map[object.ID]bool{}
	if f.Haves, err = keepFound(f.Haves, lookup, found); err != nil {
		return err
	}
	if f.Shallows, err = keepFound(f.Shallows, lookup, found); err != nil {
		return err
	}
	var request []byte
	input := bytes.NewReader(f.Request)
	for packets := pktline.NewReader(input); input.Len() > 0; {
		kind, line, err := packets.Line()
		switch {
		case err != nil:
			return err
		case kind == pktline.KindDelimiter:
			request = append(request, pktline.Delimiter...)
		case kind == pktline.KindFlush && f.Version == V2 && offeredHaves && len(f.Haves) == 0:
			// Without any have, git would send the pack to a client that expects acknowledgments.
			request = pktline.AppendLine(request, "have ", string(f.format.AppendID(nil, object.None)))
			request = append(request, pktline.Flush...)
		case kind == pktline.KindFlush:
			request = append(request, pktline.Flush...)
		default:
			if request, err = f.appendNarrowed(request, line, lookup, found); err != nil {
				return err
			}
		}
	}
	f.Request = request
	return nil
}

// keepFound returns the ids that lookup finds, and adds them to found.
func keepFound(ids []object.ID, lookup Lookup, found map[object.ID]bool) ([]object.ID, error) {
	for _, id := range ids {
		has, err := lookup.Has(id)
		if err != nil {
			return nil, err
		}
		if has {
			found[id] = true
		}
	}
	return slices.DeleteFunc(ids, func(id object.ID) bool { return !found[id] }), nil
}

func (f *Fetch) appendNarrowed(request []byte, line string, lookup Lookup, found map[object.ID]bool) ([]byte, error) {
	switch word, rest, _ := strings.Cut(line, " "); word {
	case "have", "shallow":
		id, err := f.idIn(line)
		if err != nil || !found[id] {
			return request, err
		}
	case "filter":
		filter, err := resolveFilter(rest, lookup.Resolve)
		return pktline.AppendLine(request, "filter ", filter), err
	}
	return pktline.AppendLine(request, line), nil
}

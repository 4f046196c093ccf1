package protocol

import (
	"bytes"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pktline"
)

// Fetch is one round of a fetch: enough of it to decide what its answer depends
// on, and the request itself for stock git to answer.
type Fetch struct {
	Version Version
	Wants   []object.ID
	// Haves and Shallows are the client's. Until Narrow is called, we may not have them.
	Haves, Shallows []object.ID
	// Done says that the client will not negotiate further.
	Done bool
	// Special says that it asks for a depth or a filter, or to end the negotiation itself.
	Special bool
	// NeedsTags and NeedsRefs say that the answer depends on the annotated tags,
	// or on any ref.
	NeedsTags, NeedsRefs bool
	// SidebandAll says that progress may be sent from the first byte of the answer.
	SidebandAll bool
	// Request leaves out what cannot change the answer, such as the client's name.
	Request []byte

	format object.Format
}

// ParseFetch reads the arguments of the version 2 command.
func ParseFetch(arguments []string, f object.Format) (*Fetch, error) {
	fetch := &Fetch{Version: V2, format: f}
	fetch.Request = pktline.AppendLine(fetch.Request, "command=", CommandFetch)
	fetch.Request = pktline.AppendLine(fetch.Request, "object-format=", string(f))
	fetch.Request = append(fetch.Request, pktline.Delimiter...)
	for _, argument := range arguments {
		if err := fetch.add(argument); err != nil {
			return nil, err
		}
	}
	fetch.Request = append(fetch.Request, pktline.Flush...)
	return fetch, nil
}

// ParseFetchV0 reads a version 0 request: wants, a flush, and then haves.
func ParseFetchV0(body []byte, f object.Format) (*Fetch, error) {
	fetch, input := &Fetch{Version: V0, format: f}, bytes.NewReader(body)
	packets := pktline.NewReader(input)
	if err := readToFlush(packets, fetch.addWant); err != nil {
		return nil, err
	}
	fetch.Request = append(fetch.Request, pktline.Flush...)
	for input.Len() > 0 {
		switch kind, line, err := packets.Line(); {
		case err != nil:
			return nil, err
		case kind == pktline.KindFlush:
			fetch.Request = append(fetch.Request, pktline.Flush...)
		case line != "done" && !strings.HasPrefix(line, "have "):
			return nil, malformed("expected a have or done, got", line)
		default:
			if err := fetch.add(line); err != nil {
				return nil, err
			}
		}
	}
	return fetch, nil
}

// addWant takes a line of the first list of version 0, where capabilities follow a want.
func (f *Fetch) addWant(line string) error {
	words := strings.Fields(line)
	if len(words) <= 2 || words[0] != "want" {
		return f.add(line)
	}
	words = slices.DeleteFunc(words, func(word string) bool {
		return strings.HasPrefix(word, "agent=") || strings.HasPrefix(word, "session-id=")
	})
	for _, word := range words {
		if format, ok := strings.CutPrefix(word, "object-format="); ok && format != string(f.format) {
			return malformed("the repository's object format is "+string(f.format)+", not", format)
		}
		f.option(word)
	}
	f.SidebandAll = false // It exists only in version 2.
	return f.add(strings.Join(words, " "))
}

func (f *Fetch) add(line string) error {
	switch word, _, _ := strings.Cut(line, " "); word {
	case "want", "have", "shallow":
		id, err := f.idIn(line)
		if err != nil {
			return err
		}
		switch word {
		case "want":
			f.Wants = append(f.Wants, id)
		case "have":
			f.Haves = append(f.Haves, id)
		default:
			f.Shallows = append(f.Shallows, id)
		}
	case "deepen-not":
		f.Special, f.NeedsRefs = true, true
	case "deepen", "deepen-since", "filter":
		f.Special = true
	default:
		if !f.option(line) {
			return malformed("unknown argument of fetch", line)
		}
	}
	f.Request = pktline.AppendLine(f.Request, line)
	return nil
}

// idIn returns the id that is a line's second word.
func (f *Fetch) idIn(line string) (object.ID, error) {
	_, rest, _ := strings.Cut(line, " ")
	text, _, _ := strings.Cut(rest, " ")
	id, err := f.format.ParseID(text)
	if err != nil {
		return object.None, malformed("expected a "+string(f.format)+" id in", line)
	}
	return id, nil
}

// option notes a word that stands alone, and reports whether it is known.
func (f *Fetch) option(word string) bool {
	switch word {
	case "include-tag":
		f.NeedsTags = true
	case "deepen-relative":
		f.Special, f.NeedsRefs = true, true
	case "sideband-all":
		f.SidebandAll = true
	case "done":
		f.Done = true
	case "wait-for-done":
		f.Special = true
	case "thin-pack", "ofs-delta", "no-progress":
	default:
		return false
	}
	return true
}

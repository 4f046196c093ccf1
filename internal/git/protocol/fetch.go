package protocol

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// Fetch is one request of a fetch. It holds all that the answer depends on, and nothing else, such as the
// client's name.
type Fetch struct {
	Version Version
	Wants   []object.ID
	// Haves and Shallows are the client's. Before it answers, the server removes those that it lacks, or
	// that the client may not see.
	Haves, Shallows []object.ID
	Deepen          Deepen
	Filter          Filter

	// These are the client's options.
	Thin, OffsetDeltas, IncludeTags, Quiet bool
	// SidebandAll says that the whole answer is on a sideband, and not only the pack.
	SidebandAll bool

	format object.Format
	stage  stage
	// packetSize is the size of the largest packet on a sideband, or 0 if the pack is sent without packets.
	packetSize int
	acks       ackStyle
	// sendsWhenReady says that the server may send the pack without waiting for "done".
	sendsWhenReady bool
}

// stage is how far a fetch has come.
type stage uint8

const (
	// listingWants is a version 0 request that ends with its wants. It asks only for the shallow boundary.
	listingWants stage = iota
	// negotiating is a request that offers haves, and may be followed by another.
	negotiating
	// done is a request for the pack.
	done
	// acknowledged is like done, for a client that has been told everything that comes before the pack.
	acknowledged
)

// InfiniteDepth is the depth by which a client asks for all history.
const InfiniteDepth = math.MaxInt32

// Deepen says how much history a shallow client asks for.
type Deepen struct {
	// Depth, unless it is 0, counts commits from the wants or, if Relative, from the client's boundary.
	Depth    int
	Relative bool
	// Since, unless it is 0, leaves out the commits that are older. It is in seconds.
	Since int64
	// ExcludedRefs name refs whose history is left out. The caller resolves them into Excluded.
	ExcludedRefs []string
	Excluded     []object.ID

	byCommits bool // It is set if the client sent deepen-since or deepen-not.
}

// IsZero reports whether the client keeps its shallow boundary, if it has one.
func (d Deepen) IsZero() bool { return d.Depth == 0 && !d.byCommits }

// ParseFetch reads the arguments of the version 2 command.
func ParseFetch(arguments []string, f object.Format) (*Fetch, error) {
	fetch := &Fetch{Version: V2, format: f, stage: negotiating, packetSize: largePacket, sendsWhenReady: true}
	for _, argument := range arguments {
		switch argument {
		case "done":
			fetch.stage = done
		case "wait-for-done":
			fetch.sendsWhenReady = false
		case "sideband-all":
			fetch.SidebandAll = true
		default:
			if err := fetch.addLine(argument); err != nil {
				return nil, err
			}
		}
	}
	if len(fetch.Haves) == 0 {
		fetch.stage = done
	}
	return fetch, nil
}

// ParseFetchV0 reads a stateless version 0 request: wants, a flush, and then one round of haves.
func ParseFetchV0(body []byte, f object.Format) (*Fetch, error) {
	input := bytes.NewReader(body)
	negotiation, err := ReadWants(input, f)
	if err != nil || input.Len() == 0 {
		return negotiation.Fetch, err
	}
	fetch := negotiation.Fetch
	haves, isLast, err := negotiation.ReadHaves()
	fetch.Haves = haves
	fetch.stage = negotiating
	if isLast {
		fetch.stage = done
	}
	return fetch, err
}

// Digest is the same for two fetches only if they have the same answer from the same repository.
func (f *Fetch) Digest() [sha256.Size]byte {
	hash := sha256.New()
	rest := *f
	for _, ids := range []*[]object.ID{&rest.Wants, &rest.Haves, &rest.Shallows} {
		fmt.Fprintln(hash, len(*ids))
		for _, id := range *ids {
			hash.Write([]byte(id))
		}
		*ids = nil
	}
	fmt.Fprintf(hash, "%#v", rest) // So no field can be forgotten.
	return [sha256.Size]byte(hash.Sum(nil))
}

// addLine reads a line that both versions have.
func (f *Fetch) addLine(line string) (err error) {
	switch word, value, _ := strings.Cut(line, " "); word {
	case "want":
		return f.addID(&f.Wants, value, line)
	case "have":
		return f.addID(&f.Haves, value, line)
	case "shallow":
		return f.addID(&f.Shallows, value, line)
	case "deepen", "deepen-since", "deepen-not":
		return f.Deepen.add(word, value)
	case "filter":
		if !f.Filter.IsZero() {
			return malformed("a fetch may have only one filter, and the second is", value)
		}
		f.Filter, err = parseFilter(value)
		return err
	}
	if !f.addOption(line) {
		return malformed("unknown argument of fetch", line)
	}
	return nil
}

func (f *Fetch) addID(list *[]object.ID, text, line string) error {
	id, err := f.format.ParseID(text)
	if err != nil {
		return malformed("expected a "+string(f.format)+" id in", line)
	}
	*list = append(*list, id)
	return nil
}

// addOption records an argument or capability that both versions have, and reports whether it is one.
func (f *Fetch) addOption(word string) bool {
	switch word {
	case "include-tag":
		f.IncludeTags = true
	case "deepen-relative":
		f.Deepen.Relative = true
	case "thin-pack":
		f.Thin = true
	case "ofs-delta":
		f.OffsetDeltas = true
	case "no-progress":
		f.Quiet = true
	default:
		return false
	}
	return true
}

func (d *Deepen) add(word, value string) error {
	number, err := strconv.ParseInt(value, 0, 64)
	switch {
	case word == "deepen-not":
		d.ExcludedRefs = append(d.ExcludedRefs, value)
		d.byCommits = true
	case word == "deepen-since" && err == nil && number >= 0:
		d.Since = number
		d.byCommits = true
	case word == "deepen" && err == nil && number > 0:
		d.Depth = int(min(number, InfiniteDepth))
	default:
		return malformed("expected a positive number in", word+" "+value)
	}
	if d.Depth > 0 && d.byCommits {
		return fmt.Errorf("%w: deepen and deepen-since (or deepen-not) cannot be used together", ErrMalformed)
	}
	return nil
}

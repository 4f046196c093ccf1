// Package annotation stores what a repository records about commits: their checks and reviews, who
// pushed them, and the results of landings. It uses a stack of the tables of package sorted, so that
// publishing costs no more as they pile up.
//
// A table's magic is "RKAT", and its unit is one byte. A value may be empty. A key cannot be deleted,
// except that merges drop the landings that are past the retention period.
package annotation

import (
	"fmt"
	"iter"
	"math"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/codec"
	"github.com/refkeeper/refkeeper/internal/repo/format/sorted"
)

// The first byte of a key says its kind. Package gate encodes the first four kinds.
const (
	CheckPrefix    = "c"
	ReviewPrefix   = "r"
	PusherPrefix   = "p"
	OriginalPrefix = "o"
	LandingPrefix  = "l"
)

var kind = sorted.Kind{Name: "annotation table", Magic: "RKAT", Units: []int{1}, MaxUnits: math.MaxInt32}

// Reader is a Stack or an Edit.
type Reader interface {
	Get(key string) (value string, ok bool)
	// Scan yields the keys that begin with prefix, in order, with their values.
	Scan(prefix string) iter.Seq2[string, string]
}

// Parse checks raw and returns the table that it holds.
func Parse(raw string) (sorted.Table, error) {
	table, err := kind.Parse(raw)
	if err != nil {
		return sorted.Table{}, err
	}
	// A landing that could not be read would look as if it had never happened, and could be applied twice.
	for _, value := range (Stack{table}).Scan(LandingPrefix) {
		if _, ok := decodeLanding(value); !ok {
			return sorted.Table{}, fmt.Errorf("%w %s: a landing's result cannot be decoded", codec.ErrMalformed, kind.Name)
		}
	}
	return table, nil
}

// Stack is a set of annotations, stored as tables with the oldest first. The nil Stack is empty.
type Stack []sorted.Table

// Get returns the value of a key.
func (s Stack) Get(key string) (value string, ok bool) { return sorted.Stack(s).Get(key) }

// Scan yields the keys that begin with prefix, in order, with their values.
func (s Stack) Scan(prefix string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for record := range sorted.Stack(s).Scan(prefix, "") {
			if !yield(record.Key, record.Value) {
				return
			}
		}
	}
}

// Merge returns one table that can replace s[from:]. It drops the landings whose Seq is below horizon,
// unless that would uncover an earlier result in an older table.
func (s Stack) Merge(from int, horizon uint64) (sorted.Table, error) {
	builder := kind.NewBuilder(1)
	for key, value := range s[from:].Scan("") {
		if isExpired(key, value, horizon) {
			if _, covers := s[:from].Get(key); !covers {
				continue
			}
		}
		builder.Add(key, value)
	}
	return builder.Table()
}

func isExpired(key, value string, horizon uint64) bool {
	if !strings.HasPrefix(key, LandingPrefix) {
		return false
	}
	landing, ok := decodeLanding(value)
	return ok && landing.Seq < horizon
}

package protocol

import (
	"math"
	"net/url"
	"strconv"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// maxFilters bounds the filters that one fetch combines.
const maxFilters = 16

// Filter says which objects a partial clone leaves out. It is all the client's filters combined, so an
// object must pass each part of it. The zero Filter leaves out nothing.
type Filter struct {
	// SparseRevisions name files of sparse patterns. The caller resolves them into SparseIDs.
	SparseRevisions []string
	SparseIDs       []object.ID

	isSet bool
	// droppedTypes has a bit for each object.Type.
	droppedTypes         uint8
	blobLimit, treeDepth bound
}

// bound is the lowest of some limits, if there were any.
type bound struct {
	value int64
	isSet bool
}

func (b *bound) lowerTo(value int64) {
	if !b.isSet || value < b.value {
		*b = bound{value, true}
	}
}

// IsZero reports whether the client sent no filter.
func (f Filter) IsZero() bool { return !f.isSet }

// AllowsType reports whether any object of a type can pass.
func (f Filter) AllowsType(t object.Type) bool { return f.droppedTypes&(1<<t) == 0 }

// BlobLimit returns the size from which blobs are left out, if there is one.
func (f Filter) BlobLimit() (size int64, limited bool) { return f.blobLimit.value, f.blobLimit.isSet }

// TreeDepth returns the depth from which trees and blobs are left out, if there is one. A commit's tree has
// the depth 0.
func (f Filter) TreeDepth() (depth int64, limited bool) { return f.treeDepth.value, f.treeDepth.isSet }

func parseFilter(spec string) (Filter, error) {
	parts, err := splitFilter(spec)
	if err != nil {
		return Filter{}, err
	}
	filter := Filter{isSet: true}
	for _, part := range parts {
		if !filter.add(part) {
			return Filter{}, malformed("unknown filter", part)
		}
	}
	return filter, nil
}

// add adds a simple filter, and reports whether it is valid.
func (f *Filter) add(spec string) bool {
	if depth, ok := strings.CutPrefix(spec, "tree:"); ok {
		value, ok := parseAmount(depth)
		f.treeDepth.lowerTo(value)
		return ok
	}
	switch name, value, _ := strings.Cut(spec, "="); name {
	case "blob:none":
		f.droppedTypes |= 1 << object.Blob
		return spec == name
	case "blob:limit":
		size, ok := parseAmount(value)
		f.blobLimit.lowerTo(size)
		return ok
	case "object:type":
		t, ok := object.ParseType(value)
		f.droppedTypes |= ^(1 << t)
		return ok
	case "sparse:oid":
		f.SparseRevisions = append(f.SparseRevisions, value)
		return value != ""
	}
	return false
}

// parseAmount reads a number that may end with k, m or g, for a power of 1024.
func parseAmount(text string) (int64, bool) {
	shift := 0
	for i, suffix := range []string{"k", "m", "g"} {
		if digits, ok := strings.CutSuffix(strings.ToLower(text), suffix); ok {
			text = digits
			shift = 10 * (i + 1)
			break
		}
	}
	amount, err := strconv.ParseUint(text, 0, 64)
	return int64(min(amount, math.MaxInt64>>shift)) << shift, err == nil
}

// splitFilter returns the simple filters within spec, which may nest "combine:" to any depth.
func splitFilter(spec string) (filters []string, _ error) {
	pending := []string{spec}
	for seen := 0; len(pending) > 0; seen++ {
		if seen > maxFilters {
			return nil, malformed("too many filters are combined in", spec)
		}
		filter := pending[0]
		pending = pending[1:]
		parts, combined := strings.CutPrefix(filter, "combine:")
		if !combined {
			filters = append(filters, filter)
			continue
		}
		for part := range strings.SplitSeq(parts, "+") {
			decoded, err := url.PathUnescape(part)
			if err != nil {
				return nil, malformed("this filter is not percent-encoded:", part)
			}
			pending = append(pending, decoded)
		}
	}
	return filters, nil
}

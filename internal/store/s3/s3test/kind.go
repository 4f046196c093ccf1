package s3test

import (
	"net/http"
	"strings"
)

// Kind is what a request does for the store.
type Kind string

// The kinds of request. The first five are named after the store's methods.
const (
	Open   Kind = "open"
	Load   Kind = "load"
	Create Kind = "create"
	Swap   Kind = "swap"
	Delete Kind = "delete"
	// List is a page of List or Keys, or the probe's listing.
	List Kind = "list"
	// Probe is a read or write of the start-up probe's object.
	Probe Kind = "probe"

	// The steps of creating a large value.
	Head     Kind = "head"
	Begin    Kind = "begin"
	Part     Kind = "part"
	Complete Kind = "complete"
	Abort    Kind = "abort"
)

// KindOf classifies a request by the store's layout of the bucket.
func KindOf(r *http.Request) Kind {
	query := r.URL.Query()
	switch {
	case query.Has("list-type"):
		return List
	case query.Has("uploads"):
		return Begin
	case query.Has("uploadId"):
		return map[string]Kind{http.MethodPut: Part, http.MethodPost: Complete, http.MethodDelete: Abort}[r.Method]
	case strings.HasSuffix(r.URL.Path, "/refkeeper-probe"):
		return Probe
	}
	if before, _, ok := strings.Cut(r.URL.Path, "/mutable/"); ok && !strings.Contains(before+"/", "/immutable/") {
		return map[string]Kind{http.MethodGet: Load, http.MethodPut: Swap}[r.Method]
	}
	return map[string]Kind{http.MethodGet: Open, http.MethodPut: Create, http.MethodHead: Head, http.MethodDelete: Delete}[r.Method]
}

// Counts holds how many requests of each kind arrived. Kinds with none are absent.
type Counts map[Kind]int

// Total adds up all kinds.
func (c Counts) Total() (total int) {
	for _, n := range c {
		total += n
	}
	return total
}

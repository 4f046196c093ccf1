package api

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/refkeeper/refkeeper/internal/server/httpio"
)

// checkQuery runs before every route, and refuses unknown and repeated parameters. If a
// misspelt filter were ignored, the unfiltered answer would look like the filtered one.
func (r Route) checkQuery(raw string) error {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return fmt.Errorf("%w: the query is not percent-encoded: %w", httpio.ErrBadRequest, err)
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		switch {
		case len(r.Query) == 0:
			return fmt.Errorf("%w: the parameter %.40q is unknown: this route takes none", httpio.ErrBadRequest, name)
		case !slices.Contains(r.Query, name):
			return fmt.Errorf("%w: the parameter %.40q is unknown: this route takes %s", httpio.ErrBadRequest, name, strings.Join(r.Query, ", "))
		case len(query[name]) > 1 && name != r.Repeatable:
			return fmt.Errorf("%w: the parameter %q is repeated", httpio.ErrBadRequest, name)
		}
	}
	return nil
}

// number parses a query parameter, and returns fallback if it is absent.
func (c *call) number(name string, fallback uint64) (uint64, error) {
	text := c.Query(name)
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil || n == 0 {
		return 0, fmt.Errorf("%w: %s must be a positive number, not %.40q", httpio.ErrBadRequest, name, text)
	}
	return n, nil
}

// boolean parses a query parameter, which is false if it is absent.
func (c *call) boolean(name string) (bool, error) {
	value, err := strconv.ParseBool(cmp.Or(c.Query(name), "false"))
	if err != nil {
		return false, fmt.Errorf("%w: %s must be true or false", httpio.ErrBadRequest, name)
	}
	return value, nil
}

package invariant

import (
	"encoding/binary"
	"strings"

	"github.com/refkeeper/refkeeper/internal/repo/format/annotation"
)

// checkAnnotations requires that a manifest keeps every annotation of its predecessor, except for landings
// below its horizon. An emptied tombstone must have none.
func (c *Checker) checkAnnotations(last, next *version) {
	if next.Tombstone.Emptied {
		if len(next.AnnotationTables) > 0 || next.RecentAnnotations != "" {
			c.fail(Refines, "%s is emptied, but has annotations", next)
		}
		return
	}
	for key, value := range last.annotations.Scan("") {
		// A landing's value begins with its sequence number.
		expired := strings.HasPrefix(key, annotation.LandingPrefix) && binary.LittleEndian.Uint64([]byte(value)) < next.Horizon
		if _, kept := next.annotations.Get(key); !kept && !expired {
			c.fail(Refines, "%s has lost the annotation %q", next, key)
			return
		}
	}
}

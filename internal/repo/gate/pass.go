package gate

import (
	"strings"

	"github.com/refkeeper/refkeeper/internal/repo/format/annotation"
)

// IsPass reports whether an annotation is a check that succeeded, or an approval.
func IsPass(key, value string) bool {
	state := split(value)[0]
	return strings.HasPrefix(key, annotation.CheckPrefix) && state == Success ||
		strings.HasPrefix(key, annotation.ReviewPrefix) && state == Approve
}

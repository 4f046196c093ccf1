package protocol

import (
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/pktline"
)

// WithProgress returns the request without its no-progress, and whether it had one.
// That is an argument in version 2, and a capability after the first want in version 0.
func (f *Fetch) WithProgress() (request []byte, wasQuiet bool) {
	const quiet = "no-progress"
	for at := 0; ; {
		size, payload, _ := pktline.Measure(f.Request[at:])
		if size == 0 {
			return f.Request, false
		}
		before, after := f.Request[:at], f.Request[at+size:]
		line := strings.TrimSuffix(string(payload), "\n")
		switch {
		case line == quiet:
			return slices.Concat(before, after), true
		case strings.HasPrefix(line, "want ") && strings.Contains(line+" ", " "+quiet+" "):
			want := pktline.AppendLine(nil, strings.Replace(line, " "+quiet, "", 1))
			return slices.Concat(before, want, after), true
		}
		at += size
	}
}

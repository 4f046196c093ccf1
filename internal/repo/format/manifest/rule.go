package manifest

import (
	"slices"
	"strings"
)

// TeamPrefix begins an entry of a rule that names teams. Every other entry names users.
const TeamPrefix = "team:"

// Rule protects the refs that match the pattern Refs from deletion and from forced updates.
type Rule struct {
	Refs string `cbor:"1,keyasint"`
	// Allow, unless it is empty, lists the only users who may change those refs at all.
	Allow []string `cbor:"2,keyasint,omitempty"`

	// The fields below are new in format 2. They are the rule's gate: what a commit needs before
	// one of the refs may move to it.

	Checks []RequiredCheck `cbor:"3,keyasint,omitempty"`
	// Approvals is how many users must approve. Approvers has patterns of the users whose reviews
	// count. If it is empty, any writer's do.
	Approvals int      `cbor:"4,keyasint,omitempty"`
	Approvers []string `cbor:"5,keyasint,omitempty"`
}

// RequiredCheck is the name of a check that must have succeeded, and a pattern of the users who may report it.
type RequiredCheck struct {
	Name string `cbor:"1,keyasint"`
	User string `cbor:"2,keyasint"`
}

// HasGate reports whether the rule asks anything of a commit's checks or reviews.
func (r Rule) HasGate() bool { return len(r.Checks) > 0 || r.Approvals > 0 || len(r.Approvers) > 0 }

// NamesTeam reports whether the rule names a team anywhere, which needs format 2. The first release would
// take the entry for a user's name.
func (r Rule) NamesTeam() bool {
	named := slices.Concat(r.Allow, r.Approvers)
	for _, check := range r.Checks {
		named = append(named, check.User)
	}
	return slices.ContainsFunc(named, func(entry string) bool { return strings.HasPrefix(entry, TeamPrefix) })
}

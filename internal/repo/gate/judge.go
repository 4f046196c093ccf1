package gate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/units"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/annotation"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

// maxNamed is the most users that one list in a message names.
const maxNamed = 5

// Status says how far a requirement is from being met.
type Status int

const (
	// Waiting means that a check or an approval has yet to come.
	Waiting Status = iota
	// Blocked means that a check failed, or that a reviewer rejected the commit.
	Blocked
	// Met means that the requirement does not stand in the way.
	Met
)

// Requirement is one thing that a rule asks of a commit: a check, or its reviews.
type Requirement struct {
	// Check is zero for the requirement of reviews.
	Check  manifest.RequiredCheck
	Status Status
	// Text says how things stand, such as "the check test by ci is pending".
	Text string
}

// Judge returns nil if a rule's gate lets the user lander move ref to a commit. Otherwise its error says
// all that is missing. The caller has checked that the rule matches ref.
func Judge(annotations annotation.Reader, rule manifest.Rule, ref string, commit object.ID, lander string) error {
	var missing []string
	for _, requirement := range Requirements(annotations, rule, ref, commit, lander) {
		if requirement.Status != Met {
			missing = append(missing, requirement.Text)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return fault.Errorf(fault.Protected, "protected ref: %s may not take commit %.12s, by the rule for %s: %s",
		ref, commit.String(), rule.Refs, strings.Join(missing, "; "))
}

// Requirements lists what Judge looks at, whether it is met or not. If lander is empty, it is not yet
// known who will land the commit.
func Requirements(annotations annotation.Reader, rule manifest.Rule, ref string, commit object.ID, lander string) (all []Requirement) {
	for _, required := range rule.Checks {
		all = append(all, judgeCheck(required, scanChecks(annotations, commit, required.Name+separator)))
	}
	if rule.Approvals > 0 || len(rule.Approvers) > 0 {
		all = append(all, judgeReviews(rule, scanReviews(annotations, commit, ref+separator), lander))
	}
	return all
}

// judgeCheck needs a success from one matching user, and a failure from none.
func judgeCheck(required manifest.RequiredCheck, checks []Check) Requirement {
	usersByState := map[string][]string{}
	var ignored []string
	for _, check := range checks {
		switch {
		case check.matches(required.User):
			usersByState[check.State] = append(usersByState[check.State], check.User)
		case check.State == Success:
			ignored = append(ignored, describeUnnamed(check.Reporter))
		}
	}
	result := func(status Status, users []string, state string) Requirement {
		return Requirement{Check: required, Status: status, Text: fmt.Sprintf("the check %s by %s %s", required.Name, listSome(users), state)}
	}
	switch {
	case len(usersByState[Failure]) > 0:
		return result(Blocked, usersByState[Failure], "failed")
	case len(usersByState[Success]) > 0:
		return result(Met, usersByState[Success], "succeeded")
	case len(usersByState[Pending]) > 0:
		return result(Waiting, usersByState[Pending], "is pending")
	}
	return result(Waiting, []string{required.User}, "is missing"+describeIgnored(ignored))
}

func judgeReviews(rule manifest.Rule, reviews []Review, lander string) Requirement {
	var approved, rejected, ignored []string
	for _, review := range reviews {
		isApprover := len(rule.Approvers) == 0 || slices.ContainsFunc(rule.Approvers, review.matches)
		switch {
		case review.State != Approve && isApprover:
			rejected = append(rejected, review.User)
		case review.State != Approve:
		case !isApprover:
			ignored = append(ignored, describeUnnamed(review.Reporter))
		case review.OwnWork:
			ignored = append(ignored, review.User+" pushed some of this work")
		case review.User == lander:
			ignored = append(ignored, review.User+" is landing it")
		default:
			approved = append(approved, review.User)
		}
	}
	approved = slices.Compact(approved) // Two reporters may have one name.

	status := Met
	var parts []string
	switch {
	case len(approved) < rule.Approvals:
		status = Waiting
		parts = append(parts, fmt.Sprintf("it needs %s from %s and has %d%s",
			units.Count(rule.Approvals, "approval"), describeApprovers(rule), len(approved), describeIgnored(ignored)))
	case len(rejected) > 0:
	case len(approved) > 0:
		parts = append(parts, listSome(approved)+" approved it")
	default:
		parts = append(parts, "no approver has rejected it")
	}
	if len(rejected) > 0 {
		status = Blocked
		parts = append(parts, listSome(slices.Compact(rejected))+" rejected it")
	}
	return Requirement{Status: status, Text: strings.Join(parts, "; ")}
}

func describeApprovers(rule manifest.Rule) string {
	if len(rule.Approvers) == 0 {
		return "any writer"
	}
	return strings.Join(rule.Approvers, " or ")
}

// describeUnnamed says why a reporter is not among the users whom a rule names.
func describeUnnamed(r Reporter) string {
	if r.NamedByPattern {
		return r.User + " used a token that was issued through a wildcard"
	}
	return r.User + " is not named by the rule"
}

// describeIgnored turns the reasons why some reports do not count into a remark.
func describeIgnored(reasons []string) string {
	if len(reasons) == 0 {
		return ""
	}
	return " (not counted: " + listSome(reasons) + ")"
}

func listSome(items []string) string {
	if len(items) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:maxNamed], ", "), len(items)-maxNamed)
	}
	return strings.Join(items, ", ")
}

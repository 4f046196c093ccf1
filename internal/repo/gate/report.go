// Package gate encodes the checks, reviews and pushers of commits as annotations, and judges whether a
// commit has what a rule requires. It does no I/O, so it can run in the publisher.
//
// The fields of a key or a value are separated by NUL, which none of them contains. A commit is its
// raw id, which has the same size throughout a repository, and needs no separator.
//
//	check:  CheckPrefix commit name, user, mark     ->  state, time, URL, description, teams
//	review: ReviewPrefix commit target, user, mark  ->  state, time, own work, note, teams
//	pusher: PusherPrefix commit user                ->  the change that the push was checked against, or nothing
//	copy:   OriginalPrefix commit tip               ->  base: see Originals
//
// The mark is Reporter.NamedByPattern. A flag is "1" or empty, and a time or a change is decimal.
// Teams are separated by commas, which no name contains.
package gate

import (
	"strconv"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/glob"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/annotation"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

// The states of a check.
const (
	Pending = "pending"
	Success = "success"
	Failure = "failure"
)

// The states of a review.
const (
	Approve = "approve"
	Reject  = "reject"
)

// These limit the checks of one commit, and separately its reviews. Whoever may issue tokens by a
// pattern can make up any number of users, so those users share one limit. No single writer can
// therefore use up the room that the others need.
const (
	maxPerUser        = 100
	maxNamedByPattern = 500
	maxPerCommit      = 2000
)

const separator = "\x00"

// Reporter is who gave a check or a review.
type Reporter struct {
	User string
	// NamedByPattern says that the user's token was issued through a wildcard, so the issuer chose the
	// name freely. Such a reporter is kept apart from the real user of that name.
	NamedByPattern bool
	// Teams are those that the user was in when reporting. A later change of teams does not change the report.
	Teams []string
}

// matches reports whether a rule's pattern of users or teams includes r.
func (r Reporter) matches(pattern string) bool {
	if r.NamedByPattern {
		return glob.Match(pattern, "*") // Only a pattern that matches everyone.
	}
	return matches(pattern, r.User, r.Teams)
}

// Check is the latest state of a check from one reporter.
type Check struct {
	manifest.Check
	Reporter
	Time manifest.Time
}

// Review is the latest review for one target from one reporter.
type Review struct {
	manifest.Review
	Reporter
	Time manifest.Time
}

// SetCheck stores a check in place of the reporter's earlier one of that name.
func SetCheck(annotations *annotation.Edit, c Check) error {
	value := join(c.State, formatTime(c.Time), c.URL, c.Description, formatTeams(c.Teams))
	return set(annotations, "checks", annotation.CheckPrefix+string(c.Commit), c.Name, c.Reporter, value)
}

// SetReview stores a review in place of the reporter's earlier one for that target.
func SetReview(annotations *annotation.Edit, r Review) error {
	value := join(r.State, formatTime(r.Time), formatFlag(r.OwnWork), r.Note, formatTeams(r.Teams))
	return set(annotations, "reviews", annotation.ReviewPrefix+string(r.Commit), r.Target, r.Reporter, value)
}

// set stores a report, unless it is a new one for which there is no room. The subject is a check's
// name or a review's target.
func set(annotations *annotation.Edit, kind, prefix, subject string, by Reporter, value string) error {
	key := prefix + join(subject, by.User, formatFlag(by.NamedByPattern))
	if _, replaces := annotations.Get(key); !replaces {
		if err := checkRoom(annotations, kind, prefix, by); err != nil {
			return err
		}
	}
	annotations.Set(key, value)
	return nil
}

func checkRoom(annotations annotation.Reader, kind, prefix string, by Reporter) error {
	var all, own, namedByPattern int
	for key := range annotations.Scan(prefix) {
		_, other := parseKey(key[len(prefix):])
		all++
		if other.User == by.User && other.NamedByPattern == by.NamedByPattern {
			own++
		}
		if other.NamedByPattern {
			namedByPattern++
		}
	}
	switch {
	case own >= maxPerUser:
		return fault.Errorf(fault.Conflict, "refused: a commit may have %d %s from one user", maxPerUser, kind)
	case by.NamedByPattern && namedByPattern >= maxNamedByPattern:
		return fault.Errorf(fault.Conflict, "refused: a commit may have %d %s from tokens that were issued through a wildcard", maxNamedByPattern, kind)
	case all >= maxPerCommit:
		return fault.Errorf(fault.Conflict, "refused: a commit may have %d %s in all", maxPerCommit, kind)
	}
	return nil
}

// Checks lists a commit's checks, by name and then by user.
func Checks(annotations annotation.Reader, commit object.ID) []Check {
	return scanChecks(annotations, commit, "")
}

// Reviews lists a commit's reviews, by target and then by user.
func Reviews(annotations annotation.Reader, commit object.ID) []Review {
	return scanReviews(annotations, commit, "")
}

// scanChecks lists the checks whose keys continue with start after the commit.
func scanChecks(annotations annotation.Reader, commit object.ID, start string) (checks []Check) {
	prefix := annotation.CheckPrefix + string(commit)
	for key, value := range annotations.Scan(prefix + start) {
		name, by := parseKey(key[len(prefix):])
		fields := split(value)
		by.Teams = parseTeams(fields[4])
		checks = append(checks, Check{
			Check:    manifest.Check{Commit: commit, Name: name, State: fields[0], URL: fields[2], Description: fields[3]},
			Reporter: by,
			Time:     parseTime(fields[1]),
		})
	}
	return checks
}

// scanReviews lists the reviews whose keys continue with start after the commit.
func scanReviews(annotations annotation.Reader, commit object.ID, start string) (reviews []Review) {
	prefix := annotation.ReviewPrefix + string(commit)
	for key, value := range annotations.Scan(prefix + start) {
		target, by := parseKey(key[len(prefix):])
		fields := split(value)
		by.Teams = parseTeams(fields[4])
		ownWork := fields[2] != "" || Pushed(annotations, commit, by.User) // The reviewer may have pushed the commit since reviewing it.
		reviews = append(reviews, Review{
			Review:   manifest.Review{Commit: commit, Target: target, State: fields[0], Note: fields[3], OwnWork: ownWork},
			Reporter: by,
			Time:     parseTime(fields[1]),
		})
	}
	return reviews
}

// parseKey reads the part of a report's key that follows the commit.
func parseKey(rest string) (subject string, by Reporter) {
	fields := split(rest)
	return fields[0], Reporter{User: fields[1], NamedByPattern: fields[2] != ""}
}

func join(fields ...string) string { return strings.Join(fields, separator) }

// split returns the first fields of a key or a value. Those that it lacks are empty.
func split(text string) (fields [5]string) {
	for i := range fields {
		fields[i], text, _ = strings.Cut(text, separator)
	}
	return fields
}

func formatFlag(flag bool) string {
	if flag {
		return "1"
	}
	return ""
}

func formatTeams(teams []string) string { return strings.Join(teams, ",") }

func parseTeams(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(text, ",")
}

func formatTime(t manifest.Time) string { return strconv.FormatInt(int64(t), 10) }

func parseTime(text string) manifest.Time {
	t, _ := strconv.ParseInt(text, 10, 64) // A time is only shown, and decides nothing.
	return manifest.Time(t)
}

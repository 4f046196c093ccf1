package gate

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/annotation"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

const trunk = "refs/heads/main"

var (
	commit      = object.ID(strings.Repeat("\x00a", 10))
	otherCommit = object.ID(strings.Repeat("\x00b", 10))
)

// reporter reads a user's name. A leading "~" stands for a token that was issued through a wildcard, and
// each "+" is followed by one of the user's teams.
func reporter(name string) Reporter {
	user, marked := strings.CutPrefix(name, "~")
	user, teams, _ := strings.Cut(user, "+")
	return Reporter{User: user, NamedByPattern: marked, Teams: parseTeams(strings.ReplaceAll(teams, "+", ","))}
}

// play applies steps such as "ci success test", "lead approve refs/heads/main" and "lead push -" to a commit.
func play(t *testing.T, edit *annotation.Edit, id object.ID, script string) {
	t.Helper()
	for step := range strings.SplitSeq(script, ",") {
		words := strings.Fields(step)
		by, state, subject := reporter(words[0]), words[1], words[2]
		var err error
		switch state {
		case "push":
			RecordPusher(edit, id, by.User)
		case Approve, Reject:
			err = SetReview(edit, Review{Review: manifest.Review{Commit: id, Target: "refs/heads/" + subject, State: state}, Reporter: by})
		default:
			err = SetCheck(edit, Check{Check: manifest.Check{Commit: id, Name: subject, State: state}, Reporter: by})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestJudge(t *testing.T) {
	checkBy := func(user string) manifest.Rule {
		return manifest.Rule{Checks: []manifest.RequiredCheck{{Name: "test", User: user}}}
	}
	leads := manifest.Rule{Approvals: 1, Approvers: []string{"lead-*"}}
	core := manifest.Rule{Approvals: 1, Approvers: []string{"team:core"}}
	both := manifest.Rule{Checks: checkBy("ci").Checks, Approvals: 2}
	for _, c := range []struct {
		rule            manifest.Rule
		script, missing string
	}{
		{manifest.Rule{}, "ci failure test, bob reject main", ""},
		{checkBy("ci"), "ci success test, bob reject main, bob failure test", ""},
		{checkBy("ci"), "ci failure test, ci success test", ""},
		{checkBy("ci"), "ci success test, ci pending test", "the check test by ci is pending"},
		{checkBy("ci"), "ci success test2", "the check test by ci is missing"},
		{checkBy("ci"), "ci2 success test", "the check test by ci is missing (not counted: ci2 is not named by the rule)"},
		{checkBy("ci"), "ci failure test, ~ci success test", "the check test by ci failed"},
		{checkBy("ci"), "ci success test, ~ci failure test", ""},
		{checkBy("ci-*"), "ci-1 success test, ci-2 pending test", ""},
		{checkBy("ci-*"), "ci-1 success test, ci-2 failure test", "the check test by ci-2 failed"},
		{checkBy("ci-*"), "~ci-1 success test", "the check test by ci-* is missing (not counted: ci-1 used a token that was issued through a wildcard)"},
		{checkBy("*"), "~agent success test", ""},
		{leads, "lead-1 reject main, lead-1 approve main, bob reject main, ~lead-1 reject main", ""},
		{leads, "lead-1 approve main2", "it needs 1 approval from lead-* and has 0"},
		{leads, "lead-1 approve main, lead-2 push -, lead-2 reject main", "lead-2 rejected it"},
		{leads, "lead-1 approve main, lead-1 push -", "it needs 1 approval from lead-* and has 0 (not counted: lead-1 pushed some of this work)"},
		{leads, "lead-10 push -, lead-1 approve main", ""},
		{leads, "lead-lander approve main", "it needs 1 approval from lead-* and has 0 (not counted: lead-lander is landing it)"},
		{manifest.Rule{Approvers: []string{"lead-1"}}, "lead-1 reject main", "lead-1 rejected it"},
		{checkBy("team:ci-*"), "bot+ci-linux success test, bob+core failure test", ""},
		{checkBy("team:*"), "bob success test", "the check test by team:* is missing (not counted: bob is not named by the rule)"},
		{core, "bob+ops+core approve main, eve+ops reject main", ""},
		{core, "bob+core approve main, eve+core reject main", "eve rejected it"},
		{core, "team:core approve main", "it needs 1 approval from team:core and has 0 (not counted: team:core is not named by the rule)"},
		{core, "bob+core approve main, bob approve main", "it needs 1 approval from team:core and has 0 (not counted: bob is not named by the rule)"},
		{both, "ci success test, ~bob approve main, eve approve main", ""},
		{both, "bob approve main, ~bob approve main, eve reject main",
			"the check test by ci is missing; it needs 2 approvals from any writer and has 1; eve rejected it"},
	} {
		edit := annotation.NewEdit(nil)
		play(t, edit, otherCommit, "ci success test, ci-3 failure test, lead-3 approve main, lead-4 reject main, lead-1 push -")
		play(t, edit, commit, c.script)
		c.rule.Refs = trunk
		err := Judge(edit, c.rule, trunk, commit, "lead-lander")
		switch {
		case c.missing == "" && err != nil:
			t.Errorf("%s: %v", c.script, err)
		case c.missing != "" && (!fault.Is(err, fault.Protected) || !strings.HasSuffix(err.Error(), trunk+": "+c.missing)):
			t.Errorf("%s: got %v, want %s", c.script, err, c.missing)
		}
	}
}

func TestReportsSurviveEncoding(t *testing.T) {
	check := Check{manifest.Check{Commit: commit, Name: "a b", State: Pending, URL: "https://ci/1", Description: "é"}, reporter("~ci"), 7}
	review := Review{manifest.Review{Commit: commit, Target: trunk, State: Approve, Note: "one\ntwo", OwnWork: true}, reporter("bob+core+ops"), 8}
	edit := annotation.NewEdit(nil)
	if SetCheck(edit, check) != nil || SetReview(edit, review) != nil {
		t.Fatal("a first report was refused")
	}
	stack, err := edit.Stack()
	if err != nil {
		t.Fatal(err)
	}
	if got := Checks(stack, commit); len(got) != 1 || !reflect.DeepEqual(got[0], check) {
		t.Errorf("got %+v, want %+v", got, check)
	}
	if got := Reviews(stack, commit); len(got) != 1 || !reflect.DeepEqual(got[0], review) {
		t.Errorf("got %+v, want %+v", got, review)
	}
}

func TestOneWriterCannotCrowdOutTheChecker(t *testing.T) {
	edit := annotation.NewEdit(nil)
	accepted := func(user func(i int) string) (count int) {
		for i := range maxNamedByPattern + 1 {
			check := Check{Check: manifest.Check{Commit: commit, Name: fmt.Sprint(i), State: Success}, Reporter: reporter(user(i))}
			if SetCheck(edit, check) == nil {
				count++
			}
		}
		return count
	}
	if got := accepted(func(int) string { return "bob" }); got != maxPerUser {
		t.Errorf("one user stored %d checks", got)
	}
	if got := accepted(func(i int) string { return fmt.Sprint("~agent-", i) }); got != maxNamedByPattern {
		t.Errorf("made-up users stored %d checks", got)
	}
	play(t, edit, commit, "ci success test, bob failure 0, ~agent-0 failure 0")
}

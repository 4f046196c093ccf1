package bench

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/store/s3/s3test"
	"github.com/refkeeper/refkeeper/test/bench/load"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
	"github.com/refkeeper/refkeeper/test/e2e/tier/rig"
)

const (
	agentCount = 64
	// The agents' repository has this many files in this many directories, and one more file with a line for each agent.
	landingFiles = 500
	landingDirs  = 25
	sharedFile   = "shared.txt"
)

// BenchmarkLanding compares agents that all land on one branch with agents that each commit to their own.
func BenchmarkLanding(b *testing.B) {
	b.Run("embedded", func(b *testing.B) { compareLandings(b, harness.Start(b, harness.Options{}).Client, func() {}) })
	b.Run("bucket", func(b *testing.B) {
		proxy := s3test.NewProxy(b, s3test.MinIO(b).Bucket(b))
		node := harness.Start(b, harness.Options{Store: proxy.URL(), Env: proxy.Env()})
		proxy.Delay(readDelay, writeDelay)
		compareLandings(b, node.Client, func() {})
	})
	b.Run("tier", func(b *testing.B) {
		bucket := s3test.MinIO(b).Bucket(b)
		proxy := s3test.NewProxy(b, bucket)
		cluster := rig.Start(b, proxy.Bucket, 1)
		cluster.Bucket = bucket
		owner, _ := cluster.Roles()
		proxy.Delay(readDelay, writeDelay)
		compareLandings(b, owner.Client, cluster.AwaitDrain)
	})
}

// compareLandings gives each round a new repository. settle waits for what the round before has left to do.
func compareLandings(b *testing.B, node harness.Client, settle func()) {
	var sharedRates []float64
	measure := func(oneBranch bool, sharing int) func() float64 {
		return func() float64 {
			agents := newAgents(b, node, oneBranch, sharing)
			settle()
			var work []load.Work
			for _, a := range agents {
				work = append(work, a.change)
			}
			result := run(b, *roundTime, work...)
			verifyAgents(b, node, agents)
			if sharing > 0 {
				edits := 0
				for _, a := range agents[:sharing] {
					edits += len(a.told)
				}
				sharedRates = append(sharedRates, float64(edits)/result.Elapsed.Seconds())
			}
			return result.Rate()
		}
	}
	rates := alternatingMedians(measure(false, 0), measure(true, 0), measure(true, agentCount/10))
	report(b, "%d clients commit to a branch each %.0f times a second", agentCount, rates[0])
	report(b, "they land on one branch %.0f times a second: %.2f of that rate (goal 0.5)", rates[1], rates[1]/rates[0])
	report(b, "with %d of them editing one file, %.0f times a second: %.2f of that rate, and %.0f of those are edits of that file",
		agentCount/10, rates[2], rates[2]/rates[0], median(sharedRates))
}

// agent replaces one line of one file again and again, through the API. It never repeats a request.
type agent struct {
	client *api.Client
	repo   string
	number int
	branch string
	path   string
	rebase bool
	// parent is the last commit that the agent was told of, and told has all that it made.
	parent string
	told   []string
}

func agentLine(agent, version int) string {
	return fmt.Sprintf("agent %d, version %d\n", agent, version)
}

func agentFile(number int) string {
	return fmt.Sprintf("dir-%d/file-%d.txt", number%landingDirs, number)
}

// landingTree returns the files that the agents start from.
func landingTree() map[string]string {
	const filler = "a line that nobody changes\n"
	files := map[string]string{}
	for i := range landingFiles {
		files[agentFile(i)] = agentLine(i, 0) + strings.Repeat(filler, 40)
	}
	for i := range agentCount {
		files[sharedFile] += agentLine(i, 0) + fmt.Sprintf("below agent %d\n", i)
	}
	return files
}

// newAgents creates a repository. The first few of its agents, as many as sharing, edit the same file.
func newAgents(b *testing.B, node harness.Client, oneBranch bool, sharing int) (agents []*agent) {
	client, err := api.New(node.URL, node.Token)
	must(b, err)
	client.Transport = load.NewClient().Transport
	name := node.NewRemote(object.SHA1).Create().Name
	first := api.NewCommit{Message: "Start"}
	for path, content := range landingTree() {
		first.Changes = append(first.Changes, api.Edit{Path: path, Content: &content})
	}
	start, err := client.CreateCommit(b.Context(), name, first)
	must(b, err)
	var branches []string
	for i := range agentCount {
		a := &agent{client: client, repo: name, number: i, branch: "main", path: agentFile(i), rebase: oneBranch, parent: start.Commit.ID}
		if i < sharing {
			a.path = sharedFile
		}
		if !oneBranch {
			a.branch = fmt.Sprint("agent/", i)
			branches = append(branches, "heads/"+a.branch)
		}
		agents = append(agents, a)
	}
	_, _, err = load.Each(b.Context(), 0, agentCount, len(branches), func(ctx context.Context, i int) error {
		_, err := client.SetRef(ctx, name, branches[i], api.SetRef{New: start.Commit.ID})
		return err
	})
	must(b, err)
	return agents
}

func (a *agent) change(ctx context.Context) error {
	edit := api.Replacement{OldText: agentLine(a.number, len(a.told)), NewText: new(agentLine(a.number, len(a.told)+1))}
	done, err := a.client.CreateCommit(ctx, a.repo, api.NewCommit{
		Branch: a.branch, Parent: a.parent, Rebase: a.rebase, Message: *edit.NewText,
		Changes: []api.Edit{{Path: a.path, Edits: []api.Replacement{edit}}},
	})
	a.parent = done.Commit.ID
	a.told = append(a.told, a.parent)
	return err
}

// verifyAgents clones with stock git, and checks that the commits are exactly those that the agents were told of, and
// that each agent's last line is on its branch.
func verifyAgents(b *testing.B, node harness.Client, agents []*agent) {
	clone := mirror(b, node.Remote(agents[0].repo, object.SHA1).GitURL())
	var told []string
	for _, a := range agents {
		told = append(told, a.told...)
		if !strings.Contains(clone.Run("cat-file", "blob", a.branch+":"+a.path), agentLine(a.number, len(a.told))) {
			b.Fatalf("%s lacks the last change of agent %d", a.branch, a.number)
		}
	}
	stored := strings.Fields(clone.Run("rev-list", "--all", "--min-parents=1"))
	if !slices.Equal(slices.Sorted(slices.Values(stored)), slices.Sorted(slices.Values(told))) {
		b.Fatalf("%d commits were acknowledged, and %d others are stored", len(told), len(stored))
	}
}

// BenchmarkPullAndPush has many clones each land one commit on one branch with stock git, all at once.
func BenchmarkPullAndPush(b *testing.B) {
	ours := landFromClones(b, refkeeper(b), "HEAD:refs/land/main")
	theirs := landFromClones(b, stockGit(b), "HEAD:main")
	report(b, "pushes to refs/land/main are %.0f times as fast as the loop of pull and push", theirs.Seconds()/ours.Seconds())
}

// landFromClones has each clone push a commit to refspec, and pull and push again for as long as it is refused.
func landFromClones(b *testing.B, server gitServer, refspec string) time.Duration {
	url := server.create()
	origin := harness.NewGit(b, 2).Init(object.SHA1)
	script := "commit refs/heads/main\ncommitter Load <load@example.com> 1700000000 +0000\ndata 5\nStart\n"
	for path, content := range landingTree() {
		script += fmt.Sprintf("M 644 inline %s\ndata %d\n%s\n", path, len(content), content)
	}
	origin.Pipe([]byte(script), "fast-import", "--quiet")
	origin.Run("push", url, "main")
	clones := make([]harness.Git, agentCount)
	for i := range clones {
		clones[i] = harness.NewGit(b, 2)
		clones[i].Run("clone", "--quiet", url, ".")
		clones[i].Commit(agentFile(i), agentLine(i, 1))
	}
	var pushes atomic.Int64
	_, took, err := load.Each(b.Context(), 0, agentCount, agentCount, func(_ context.Context, i int) error {
		for range agentCount { // Each refusal means that another clone has landed.
			pushes.Add(1)
			if clones[i].Try("push", "origin", refspec).Code == 0 {
				return nil
			}
			if pulled := clones[i].Try("pull", "--rebase"); pulled.Code != 0 {
				return fmt.Errorf("%v", pulled)
			}
		}
		return fmt.Errorf("clone %d never landed", i)
	})
	must(b, err)
	if landed := mirror(b, url).Run("rev-list", "--count", "--min-parents=1", "main"); landed != fmt.Sprint(agentCount) {
		b.Fatalf("main has %s new commits", landed)
	}
	report(b, "%s: %d clones land in %v, with %d pushes", server.name, agentCount, took.Round(10*time.Millisecond), pushes.Load())
	return took
}

package exact

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

const requestsPerStep = 6

// A scenario is the run of one seed. It keeps a repository in Refkeeper and one in stock git alike.
type scenario struct {
	runner
	dice
	history history
	seed    uint64
	reached *coverage

	remote           harness.Remote
	sshURL, stockDir string

	step int
	// reachable is all that the servers' refs reach.
	reachable idSet
	// storage names the cases that the repository's packs are in.
	storage []string
	// log lists the pushes and compactions so far.
	log []string

	empty client
	// clients are states that stock git's answers led to, so a seed's requests do not depend on Refkeeper's.
	clients []client
}

// newScenario uses SHA-256 for even seeds. Every fifth history, from the first on, is large.
func newScenario(t *testing.T, seed uint64, server *harness.Server, ssh harness.SSH, reached *coverage) *scenario {
	format := object.SHA1
	if seed%2 == 0 {
		format = object.SHA256
	}
	s := &scenario{dice: newDice(seed), seed: seed, reached: reached}
	s.runner = newRunner(t, format, ssh.Env())
	s.history = newHistory(t, s.dice, format, seed%5 == 1)
	s.remote = server.For(t).NewRemote(format).Create()
	s.sshURL = server.SSHURL(s.remote.Name)
	s.stockDir = s.stockServer("stock.git")
	s.empty = s.emptyClient()
	return s
}

func (s *scenario) run() {
	// After the fixed steps, every seed has served pushed packs, merged ones, a repack, and pushes on top of it.
	mergeStep, repackStep := 1+s.IntN(2), 3+s.IntN(2)
	for s.step = range steps {
		s.push()
		later := s.step > repackStep+1
		if s.step == repackStep || later && s.oneIn(4) {
			s.compact(true)
		} else if s.step == mergeStep || later && s.oneIn(3) {
			s.compact(false)
		}
		for range requestsPerStep {
			s.try(s.nextRequest())
		}
	}
}

// push brings both servers to the refs of the current step, with a thin pack.
func (s *scenario) push() {
	refs := s.history.refs[s.step]
	var old map[string]object.ID
	if s.step > 0 {
		old = s.history.refs[s.step-1]
	}
	var refspecs []string
	for _, name := range sortedKeys(refs) {
		if refs[name] != old[name] {
			refspecs = append(refspecs, fmt.Sprintf("+%s:%s", refs[name], name))
		}
	}
	for _, name := range sortedKeys(old) {
		if refs[name] == object.None {
			refspecs = append(refspecs, ":"+name)
		}
	}
	for _, url := range []string{s.remote.GitURL(), s.stockDir} {
		s.history.source.Run(slices.Concat([]string{"-c", "pack.threads=1", "push", "--thin", url}, refspecs)...)
	}
	s.reachable = s.history.objects.reach(slices.Collect(maps.Values(refs)), nil)
	s.log = append(s.log, fmt.Sprintf("step %d: git push %s", s.step, strings.Join(refspecs, " ")))
	if len(s.storage) > 0 && s.storage[0] == "repacked" {
		s.storage[0] = "pushed onto a repack"
	}
}

// compact merges Refkeeper's packs, or repacks both servers so that both forget unreachable objects.
func (s *scenario) compact(full bool) {
	response := s.remote.API(http.MethodPost, "/repos/"+s.remote.Name+"/compact", fmt.Sprintf(`{"full": %t}`, full))
	if response.Status != http.StatusOK {
		s.t.Fatalf("seed %d: compact: %v", s.seed, response)
	}
	compacted := harness.Decode[api.Compacted](s.t, response.Body)
	s.log = append(s.log, fmt.Sprintf("step %d: compact (full: %t) from %d packs to %d", s.step, full, compacted.Before.Packs, compacted.After.Packs))
	switch {
	case full:
		s.git.Run("-C", s.stockDir, "repack", "-a", "-d")
		s.storage = []string{"repacked"}
	case compacted.After.Packs < compacted.Before.Packs:
		s.storage = []string{"merged packs"}
	}
	if full && compacted.After.Size > 1<<20 {
		s.storage = append(s.storage, "a pack over 1 MiB")
	}
}

// try sends a request to both servers, and ends the seed if the outcomes differ.
func (s *scenario) try(from client, r request) {
	url, transport := s.remote.GitURL(), "HTTP"
	if r.overSSH {
		url, transport = s.sshURL, "SSH"
	}
	command := fmt.Sprintf("step %d, %s: git %s", s.step, transport, strings.Join(r.commandLine(), " "))
	from.commands = append(slices.Clip(from.commands), command)
	c := comparison{runner: s.runner, stockDir: s.stockDir, all: s.history.objects, request: r, before: from}
	c.got = s.runner.run(from, r, url)
	c.want = s.runner.run(from, r, "file://"+s.stockDir)
	if err := c.check(); err != nil {
		s.t.Fatalf("seed %d: %v\n\nThe server:\n%s\n\nThe client:\n%s\n\nFrom Refkeeper, in %s:\n%v\nFrom stock git, in %s:\n%v\n"+
			"To replay it, and keep the repositories and their packet traces:\n"+
			"go test ./test/e2e/exact -run TestSeeded -exact.seed=%[1]d -exact.seeds=1 -artifacts -outputdir=DIR",
			s.seed, err, strings.Join(s.log, "\n"), strings.Join(from.commands, "\n"), c.got.dir, c.got.result, c.want.dir, c.want.result)
	}
	must(s.t, os.RemoveAll(c.got.dir))

	switch {
	case c.want.result.Code != 0:
		s.reached.add("both failed")
	case len(c.want.wants) == 0:
		s.reached.add("nothing to fetch")
	default:
		s.reached.add(slices.Concat(r.cases, s.storage, []string{string(s.format), fmt.Sprintf("v%d over %s", r.version, transport)})...)
		// fetch-pack moves no refs, so it leaves no state that a user would go on from.
		if r.args[0] != "fetch-pack" && s.hasItsCommits(c.want.client) {
			s.clients = append(s.clients, c.want.client)
		}
	}
}

// hasItsCommits reports whether a client can go on fetching. Git cannot, once an "object:type" filter has left out commits.
func (s *scenario) hasItsCommits(c client) bool {
	for id := range s.history.objects.reach(slices.Collect(maps.Values(c.refs)), c.shallow) {
		if s.history.objects[id].kind == object.Commit && !c.objects[id] {
			return false
		}
	}
	return true
}

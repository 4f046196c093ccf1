package proof

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/refkeeper/refkeeper/test/proof/refdb"
)

const hookScript = `#!/bin/sh
while read -r update; do
	echo "$REFKEEPER_REQUEST_ID $update" >>"$0.log"
done
`

// hook is a pre-receive hook that accepts every push, and notes what it was shown.
type hook struct{ program string }

func (c *cluster) newHook() *hook {
	h := &hook{filepath.Join(c.t.TempDir(), "pre-receive")}
	// A process that was started while the file is open would keep it from being run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(h.program, []byte(hookScript), 0o700); err != nil { //nolint:gosec // A hook must be executable.
		c.t.Fatal(err)
	}
	return h
}

func (h *hook) saw(request string, update refdb.Command) bool {
	log, _ := os.ReadFile(h.program + ".log") // A hook that never ran has no log.
	return strings.Contains(string(log), fmt.Sprintf("%s %s %s %s\n", request, format.AppendID(nil, update.Old), update.New, update.Ref))
}

// setHook must be called before the node serves a request.
func (s *server) setHook(h *hook) {
	s.hook = h
	s.Receive.PreReceive.Program = h.program
}

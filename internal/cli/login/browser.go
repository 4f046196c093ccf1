package login

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/refkeeper/refkeeper/internal/auth/handoff"
)

const listenerTimeout = 10 * time.Second

// listener waits on loopback for the browser to bring the answer.
type listener struct {
	server *http.Server
	port   int
	// answers gets the contents of the first answer that the key opens.
	answers chan handoff.Contents
}

func listen(key handoff.PrivateKey) (*listener, error) {
	socket, err := net.Listen("tcp", net.JoinHostPort(handoff.Host, "0"))
	if err != nil {
		return nil, err
	}
	l := &listener{port: socket.Addr().(*net.TCPAddr).Port, answers: make(chan handoff.Contents, 1)}
	var first sync.Once
	l.server = &http.Server{ReadTimeout: listenerTimeout, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		contents, err := key.Open(r.URL.Query().Get(handoff.AnswerParameter))
		if err != nil { // Any program or page can send a request here, so this does not end the wait.
			respond(w, http.StatusBadRequest, "This address does not belong to the login that is waiting.")
			return
		}
		respond(w, http.StatusOK, "The command has its answer. You can close this tab, and return to the terminal.")
		first.Do(func() { l.answers <- contents })
	})}
	go l.server.Serve(socket) //nolint:errcheck // If it fails, the user can still paste the answer.
	return l, nil
}

// respond sends a whole page at once, since the command may exit right afterwards. message is HTML.
func respond(w http.ResponseWriter, status int, message string) {
	page := `<!doctype html><html lang="en"><meta name="viewport" content="width=device-width, initial-scale=1">` +
		`<meta name="color-scheme" content="light dark"><title>Refkeeper</title>` +
		`<main style="max-width: 28em; margin: 20vh auto; font: 16px/1.5 system-ui, sans-serif"><h1>Refkeeper</h1><p>` + message + `</p></main>`
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Length", fmt.Sprint(len(page)))
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, page)            // This fails only if the browser has gone,
	_ = http.NewResponseController(w).Flush() // and so does this.
}

// browserCommand returns the program, with its arguments, that opens an address for the user. It returns nil if the
// user has no browser on this machine.
func browserCommand() []string {
	chosen, _, _ := strings.Cut(os.Getenv("BROWSER"), ":") // The variable may list alternatives.
	if _, err := exec.LookPath(chosen); err == nil {
		return []string{chosen} // Its path may have spaces.
	}
	switch {
	case strings.TrimSpace(chosen) != "":
		return strings.Fields(chosen)
	case os.Getenv("SSH_CONNECTION") != "":
		return nil
	case runtime.GOOS == "darwin":
		return []string{"open"}
	case os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != "":
		return []string{"xdg-open"}
	}
	return nil
}

// openBrowser does not wait, since the program may run for as long as the browser does.
func openBrowser(command []string, address string) error {
	cmd := exec.Command(command[0], append(command[1:], address)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // Ctrl-C must not close the user's browser.
	if err := cmd.Start(); err != nil {
		return err
	}
	return cmd.Process.Release()
}

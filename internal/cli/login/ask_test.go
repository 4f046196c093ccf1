package login

import (
	"bufio"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/refkeeper/refkeeper/internal/auth/handoff"
)

const server Server = "https://git.example"

// asking is a call of Ask that waits for its user.
type asking struct {
	t *testing.T
	// key is from the address that was printed.
	key   handoff.PublicKey
	done  chan struct{}
	login Login
	err   error
}

// startAsking returns once Ask has printed the word last.
func startAsking(t *testing.T, stdin io.Reader, last string) *asking {
	a := &asking{t: t, done: make(chan struct{})}
	messages, stderr := io.Pipe()
	go func() {
		defer close(a.done)
		defer stderr.Close()
		a.login, a.err = Ask(t.Context(), server, true, stdin, stderr)
	}()
	words := bufio.NewScanner(messages)
	words.Split(bufio.ScanWords)
	for words.Scan() && words.Text() != last {
		if key, ok := strings.CutPrefix(words.Text(), string(server)+handoff.Path+"?key="); ok {
			var err error
			a.key, err = handoff.ParsePublicKey(key)
			check(t, err)
		}
	}
	go io.Copy(io.Discard, messages) //nolint:errcheck // It only keeps Ask from blocking.
	return a
}

func (a *asking) answer(from Server) string {
	answer, err := a.key.Seal(handoff.Contents{Server: string(from), Token: "secret"})
	check(a.t, err)
	return answer
}

func (a *asking) gets(token string, created bool) {
	a.t.Helper()
	<-a.done
	if a.err != nil || a.login.Server != server || a.login.Token != token || a.login.Created != created {
		a.t.Errorf("got %+v, %v", a.login, a.err)
	}
}

func (a *asking) failsWith(text string) {
	a.t.Helper()
	<-a.done
	if a.err == nil || !strings.Contains(a.err.Error(), text) || a.login.Token != "" {
		a.t.Errorf("got %+v, %v; want an error with %q", a.login, a.err, text)
	}
}

func TestATokenOnStandardInput(t *testing.T) {
	for _, input := range []string{"a b", "\r\n \ta b \r\nmore", "\ufeffa b\n", "\xff\xfea\x00 \x00b\x00\r\x00\n\x00"} {
		startAsking(t, strings.NewReader(input), "code").gets("a b", false)
	}
	startAsking(t, strings.NewReader(" \n"), "code").failsWith("no token")
}

func TestAPastedAnswer(t *testing.T) {
	paste := func(answer func(*asking) string) *asking {
		stdin, keyboard := io.Pipe()
		a := startAsking(t, stdin, "code")
		_, err := io.WriteString(keyboard, answer(a)+"\n")
		check(t, err)
		return a
	}
	earlier := paste(func(a *asking) string { return a.answer("https://GIT.example:443/") })
	earlier.gets("secret", true)
	paste(func(*asking) string { return earlier.answer(server) }).failsWith("another login")
	paste(func(a *asking) string { return a.answer(server)[:60] }).failsWith("incomplete")
	paste(func(a *asking) string { return a.answer("https://other.example") }).failsWith(`came from "https://other.example"`)
}

func TestATerminalDoesNotEchoAndIsRestored(t *testing.T) {
	t.Setenv("BROWSER", "")
	t.Setenv("SSH_CONNECTION", "somewhere")
	keyboard, terminal, err := pty.Open()
	check(t, err)
	defer keyboard.Close()
	defer terminal.Close()
	press := func(keys string) {
		_, err := io.WriteString(keyboard, keys)
		check(t, err)
	}
	a := startAsking(t, terminal, "shown):")
	press("\rsecrex\x7ft\r")
	a.gets("secret", false)
	a = startAsking(t, terminal, "shown):")
	press("sec\x03")
	a.failsWith("cancelled")

	press("echoed\r")
	if screen, err := bufio.NewReader(keyboard).ReadString('\n'); screen != "echoed\r\n" {
		t.Errorf("the screen has %q, %v", screen, err)
	}
}

func TestTheListenerWaitsForTheRightAnswer(t *testing.T) {
	dir := t.TempDir()
	browser, opened := filepath.Join(dir, "a browser"), filepath.Join(dir, "opened")
	check(t, syscall.Mkfifo(opened, 0o600))
	check(t, os.WriteFile(browser, []byte("#!/bin/sh\nprintf %s \"$1\" >"+quoteForShell(opened)), 0o755))
	t.Setenv("BROWSER", browser)
	nothing, err := os.Open(os.DevNull)
	check(t, err)
	defer nothing.Close()

	a := startAsking(t, nothing, "code")
	address, err := os.ReadFile(opened)
	check(t, err)
	page, err := url.Parse(string(address))
	check(t, err)
	deliver := func(answer string) (status int, err error) {
		response, err := http.Get("http://127.0.0.1:" + page.Query().Get("port") + "/?answer=" + answer)
		if err != nil {
			return 0, err
		}
		defer response.Body.Close()
		_, err = io.ReadAll(response.Body)
		return response.StatusCode, err
	}
	if status, err := deliver("rklogin_AAAA"); status != http.StatusBadRequest {
		t.Errorf("a wrong answer: %d, %v", status, err)
	}
	if status, err := deliver(a.answer(server)); status != http.StatusOK || err != nil {
		t.Errorf("the right answer: %d, %v", status, err)
	}
	a.gets("secret", true)
}

package harness

import (
	"io"
	"testing"

	"github.com/creack/pty"
)

// OnTerminal is Refkeeper with a terminal as standard input, on which a person has typed.
func OnTerminal(t testing.TB, typed string, env []string, args ...string) Result {
	t.Helper()
	keyboard, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer keyboard.Close()
	defer terminal.Close()
	if _, err := io.WriteString(keyboard, typed); err != nil {
		t.Fatal(err)
	}
	return refkeeper(t, terminal, env, args...)
}

package login

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var errCancelled = errors.New("the login was cancelled")

// pasted is the first line of standard input that is not blank, or the reason that there is none.
type pasted struct {
	line string
	err  error
}

// startReading reads in the background, since the browser may answer first. A terminal shows a prompt, and does
// not echo until restore is called.
func startReading(ctx context.Context, stdin io.Reader, stderr io.Writer) (_ <-chan pasted, restore func(), err error) {
	readLine := lineReader(stdin)
	restore = func() {}
	if file, ok := stdin.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		state, err := term.MakeRaw(int(file.Fd()))
		if err != nil {
			return nil, nil, fmt.Errorf("turn off the terminal's echo: %w", err)
		}
		fmt.Fprint(stderr, "Answer or token (not shown): ")
		readLine = terminalReader(file)
		restore = func() {
			_ = term.Restore(int(file.Fd()), state) // This fails only if the terminal has gone.
			fmt.Fprintln(stderr)
		}
	}
	result := make(chan pasted, 1)
	go func() {
		var p pasted
		for p.line == "" && p.err == nil && ctx.Err() == nil {
			p.line, p.err = readLine()
			p.line = strings.TrimSpace(p.line)
		}
		p.err = cmp.Or(p.err, ctx.Err())
		result <- p
	}()
	return result, restore, nil
}

// lineReader also reads a file that an editor saved with a byte order mark, or as UTF-16.
func lineReader(r io.Reader) func() (string, error) {
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	return func() (string, error) {
		if lines.Scan() {
			return lines.Text(), nil
		}
		return "", cmp.Or(lines.Err(), io.EOF)
	}
}

// terminalReader edits lines for a terminal in raw mode, where Ctrl-C is a character and not a signal.
func terminalReader(keyboard io.Reader) func() (string, error) {
	terminal := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{keyboard, io.Discard}, "")
	return func() (string, error) {
		line, err := terminal.ReadPassword("")
		switch {
		case errors.Is(err, io.EOF):
			return "", errCancelled
		case errors.Is(err, term.ErrPasteIndicator):
			return line, nil
		}
		return line, err
	}
}

// isRedirected reports whether standard input is a pipe or a file, which then probably holds a token.
func isRedirected(stdin io.Reader) bool {
	file, ok := stdin.(*os.File)
	if !ok {
		return true
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice == 0
}

package cli

import (
	"bytes"
	"io"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// withProgress returns the streams for a command, which may write meters to stderr.
// A meter is a line that ends in a carriage return. Only a terminal is shown each of them.
func withProgress(stdout, stderr io.Writer) (io.Writer, io.Writer) {
	file, ok := stderr.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return stdout, &logWriter{w: stderr, lastMeter: time.Now()}
	}
	s := &screen{stderr: stderr}
	return screenWriter{s, stdout}, screenWriter{s, stderr}
}

var meter = regexp.MustCompile(`[^\r\n]*\r`)

// meterEvery is how often a log gets a meter, as a whole line.
const meterEvery = time.Minute

// logWriter drops most meters.
type logWriter struct {
	mu        sync.Mutex
	w         io.Writer
	lastMeter time.Time
}

func (l *logWriter) Write(text []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	lines := bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) // That is how ssh ends its errors.
	if bytes.ContainsRune(lines, '\r') {
		lines = meter.ReplaceAllFunc(lines, l.asLineIfDue)
	}
	if _, err := l.w.Write(lines); err != nil {
		return 0, err
	}
	return len(text), nil
}

func (l *logWriter) asLineIfDue(meter []byte) []byte {
	if time.Since(l.lastMeter) < meterEvery {
		return nil
	}
	l.lastMeter = time.Now()
	return bytes.ReplaceAll(meter, []byte("\r"), []byte("\n"))
}

// screen shows progress as git does: a line that ends in a carriage return is
// wiped by whatever is written next, to either stream.
type screen struct {
	stderr io.Writer

	mu sync.Mutex
	// width is that of the unfinished line that is showing.
	width int
}

type screenWriter struct {
	*screen
	w io.Writer
}

// progressOnTerminal reports whether a command's standard error is one.
func progressOnTerminal(cmd *cobra.Command) bool {
	_, ok := cmd.ErrOrStderr().(screenWriter)
	return ok
}

func (s screenWriter) Write(text []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.width > 0 && len(text) > 0 {
		_, _ = io.WriteString(s.stderr, strings.Repeat(" ", s.width)+"\r") // Progress is a courtesy.
		s.width = 0
	}
	if line, unfinished := strings.CutSuffix(string(text), "\r"); unfinished {
		s.width = len(line) - 1 - strings.LastIndexAny(line, "\r\n")
	}
	return s.w.Write(text)
}

package cli

import (
	"io"
	"os"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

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

func (s *screen) over(w io.Writer) io.Writer { return screenWriter{s, w} }

// progressOnTerminal reports whether a command's standard error is one.
func progressOnTerminal(cmd *cobra.Command) bool {
	stderr, _ := cmd.ErrOrStderr().(screenWriter)
	file, ok := stderr.w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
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

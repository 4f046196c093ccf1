package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/refkeeper/refkeeper/api"
)

// editFlags holds the uses of --edit, --old and --new in the order in which they were typed.
type editFlags []editFlag

type editFlag struct{ name, value string }

func (e *editFlags) register(flags *pflag.FlagSet) {
	add := func(name, usage string) {
		flags.Func(name, usage, func(value string) error {
			*e = append(*e, editFlag{name, value})
			return nil
		})
	}
	add("edit", "change the file at this `PATH` by the pairs of --old and --new that follow; may be repeated")
	add("old", "the `TEXT` to replace, which must occur exactly once in the file")
	add("new", "the `TEXT` to put in its place")
}

// changes returns one change for each path that the flags name.
func (e editFlags) changes() (changes []api.Edit, err error) {
	errOrder := errors.New("give each edit as --edit PATH --old TEXT --new TEXT, in that order; more pairs of --old and --new may follow")
	for _, flag := range e {
		if !utf8.ValidString(flag.value) {
			return nil, fmt.Errorf("--%s %.80q is not UTF-8: use --patch for text in another encoding", flag.name, flag.value)
		}
	}
	for len(e) > 0 {
		if e[0].name != "edit" || !e[1:].startsWithPair() {
			return nil, errOrder
		}
		path := e[0].value
		i := slices.IndexFunc(changes, func(change api.Edit) bool { return change.Path == path })
		if i < 0 {
			i = len(changes)
			changes = append(changes, api.Edit{Path: path})
		}
		for e = e[1:]; e.startsWithPair(); e = e[2:] {
			changes[i].Edits = append(changes[i].Edits, api.Replacement{OldText: e[0].value, NewText: &e[1].value})
		}
	}
	return changes, nil
}

func (e editFlags) startsWithPair() bool {
	return len(e) >= 2 && e[0].name == "old" && e[1].name == "new"
}

// readPatch reads a patch from a file, or from stdin if path is "-". A byte order mark tells its
// encoding. Without one, its bytes stay as they are.
func readPatch(path string, stdin io.Reader) ([]byte, error) {
	saved, err := readInput(path, stdin, maxCommitContent+1)
	if err != nil {
		return nil, err
	}
	if len(saved) > maxCommitContent {
		return nil, fmt.Errorf("the patch has more than %s: apply it in a clone, and push", formatSize(maxCommitContent))
	}
	patch, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	if err == nil && len(patch) == 0 {
		return nil, errors.New("the patch is empty")
	}
	return patch, err
}

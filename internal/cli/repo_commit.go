package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/refname"
)

// maxCommitContent is the most file content that fits in one request after base64 encoding.
const maxCommitContent = api.MaxCommitBody / 4 * 3

func repoCommitCommand() *cobra.Command {
	var request api.NewCommit
	cmd := &cobra.Command{
		Use:   "commit OWNER/NAME [FILE | PATH=FILE]... -m MESSAGE",
		Short: "Commit files, edits or a patch to a branch",
		Long: "Commit files to a branch. FILE is stored under its own path, and PATH=FILE under PATH.\n" +
			"The executable bit is kept, a symbolic link is followed only with PATH=FILE, and \"PATH=-\" reads standard input.\n" +
			"--edit changes a part of a file without sending the rest, and --patch takes what \"git apply\" would take.",
		Example: "  refkeeper repo commit team/app README.md docs/logo.png=/tmp/new.png --delete TODO -m 'Update the docs'\n" +
			"  echo 1.3 | refkeeper repo commit team/app VERSION=- --branch bump --from main -m 'Bump the version'\n" +
			"  refkeeper repo commit team/app --edit config.yaml --old 'retries: 3' --new 'retries: 5' -m 'Retry more'\n" +
			"  git diff | refkeeper repo commit team/app --patch - -m 'Fix the login'",
		Args: argCount(1, math.MaxInt),
	}
	flags := cmd.Flags()
	flags.StringVarP(&request.Branch, "branch", "b", "", "commit to this branch instead of the default branch")
	flags.StringVar(&request.Parent, "parent", "", "fail unless the branch is at this `ID`; with --rebase, the commit that the changes were made against")
	flags.BoolVar(&request.Rebase, "rebase", false, "land the changes on wherever the branch is by then, unless they conflict")
	flags.StringVar(&request.Key, "key", "", "with --rebase, any `TEXT` that tells this commit from an earlier, equal one")
	flags.StringVar(&request.From, "from", "", "create the branch from this `REVISION`")
	flags.BoolVar(&request.Orphan, "orphan", false, "create the branch without history")
	flags.BoolVar(&request.AllowEmpty, "allow-empty", false, "commit even if no file changes")
	paragraphs := flags.StringArrayP("message", "m", nil, "the commit's `MESSAGE`; repeat it for more paragraphs")
	author := flags.String("author", "", "the author, as `'NAME <EMAIL>'` (default: the token's user)")
	deletions := flags.StringArray("delete", nil, "delete this `PATH`, a file or a directory; may be repeated")
	patchFile := flags.String("patch", "", "apply the patch in this `FILE`, or \"-\" for standard input, in place of other changes")
	var replacements editFlags
	replacements.register(flags)
	cmd.MarkFlagsMutuallyExclusive("parent", "from", "orphan")
	cmd.RunE = onRepo(func(cmd *cobra.Command, r remoteRepo, files []string) (err error) {
		request.Message = strings.Join(*paragraphs, "\n\n")
		request.Author = parseAuthor(*author)
		switch {
		case !flags.Changed("patch"):
			request.Changes, err = readEdits(files, *deletions, replacements, cmd.InOrStdin())
		case len(files)+len(*deletions)+len(replacements) > 0:
			err = errors.New("--patch cannot be combined with files, --edit or --delete")
		default:
			request.PatchBase64, err = readPatch(*patchFile, cmd.InOrStdin())
		}
		if err != nil {
			return err
		}
		if !flags.Changed("parent") && !flags.Changed("from") && !request.Orphan {
			if request.Parent, err = r.tip(cmd.Context(), request.Branch); err != nil {
				return err
			}
		}
		done, err := r.CreateCommit(cmd.Context(), r.name, request)
		if err != nil {
			listConflicts(cmd, err)
			return explainRefUpdateError(err)
		}
		return show(cmd, done, func(t *table) { landingRows(t, done.Update, done.Repeated, false) })
	})
	return cmd
}

// tip returns the id that a branch points at, or "" if the branch does not exist.
func (r remoteRepo) tip(ctx context.Context, branch string) (string, error) {
	branch = cmp.Or(refname.Trim(branch), "HEAD")
	if branch != "HEAD" {
		branch = refname.Branch(branch)
	}
	ref, err := r.GetRef(ctx, r.name, branch)
	if api.ErrorCode(err) == "no_such_revision" {
		return "", nil
	}
	return ref.ID, err
}

func parseAuthor(text string) api.Person {
	name, email, _ := strings.Cut(strings.TrimSpace(text), "<")
	return api.Person{Name: name, Email: strings.TrimSuffix(email, ">")}
}

func readEdits(files, deletions []string, replacements editFlags, stdin io.Reader) ([]api.Edit, error) {
	edits, err := replacements.changes()
	if err != nil {
		return nil, err
	}
	for _, path := range deletions {
		edits = append(edits, api.Edit{Path: path, Delete: true})
	}
	remaining := int64(maxCommitContent)
	for _, typed := range files {
		edit, err := readEdit(typed, stdin, remaining+1)
		if err != nil {
			return nil, err
		}
		remaining -= int64(len(edit.ContentBase64))
		if remaining < 0 {
			return nil, fmt.Errorf("the files have more than %s: push them with git", formatSize(maxCommitContent))
		}
		edits = append(edits, edit)
	}
	return edits, nil
}

// readEdit reads at most limit bytes of the file that an argument, FILE or PATH=FILE, names. If a file
// exists whose name is the whole argument, an "=" in it is part of that name.
func readEdit(arg string, stdin io.Reader, limit int64) (edit api.Edit, err error) {
	path, source, renamed := strings.Cut(arg, "=")
	if _, err := os.Lstat(arg); err == nil || !renamed {
		if arg == "-" || !filepath.IsLocal(arg) {
			return edit, fmt.Errorf("say where %s is to be stored, as in PATH=%s", arg, arg)
		}
		if target, err := os.Readlink(arg); err == nil {
			return api.Edit{Path: arg, Mode: "120000", ContentBase64: []byte(target)}, nil
		}
		path, source = arg, arg
	}
	edit.Path = path
	if source != "-" {
		if edit.Mode, err = gitMode(source); err != nil {
			return edit, err
		}
	}
	edit.ContentBase64, err = readInput(source, stdin, limit)
	return edit, err
}

// gitMode returns the mode that Git would give a file, or "" for a pipe, such as a shell's <(command).
func gitMode(path string) (string, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "", err
	case info.IsDir():
		return "", fmt.Errorf("%s is a directory: name its files", path)
	case !info.Mode().IsRegular():
		return "", nil
	case info.Mode()&0o100 != 0:
		return "100755", nil
	}
	return "100644", nil
}

// readInput reads at most limit bytes of a file, or of stdin if path is "-".
func readInput(path string, stdin io.Reader, limit int64) ([]byte, error) {
	if path == "-" {
		return io.ReadAll(io.LimitReader(stdin, limit))
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

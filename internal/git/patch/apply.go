package patch

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

const (
	fileTypeMask = 0o170000
	// submodulePrefix begins the one line by which a diff shows a submodule.
	submodulePrefix = "Subproject commit "
)

// applier follows git in working out each section's result in order, then making all removals, and then
// all writes. So a file that one section writes stays, even if a later one deletes or renames it.
type applier struct {
	format object.Format
	tree   Tree
	work   *workMeter

	// written has the latest result for each path, and states says whether sections still see it.
	written map[string]File
	states  map[string]pathState
	removed map[string]bool
	// removedLinks are the paths that the headers say are symbolic links, and delete or rename.
	removedLinks map[string]bool
}

// pathState is what the sections so far have done to a path.
type pathState int

const (
	untouched pathState = iota
	// leaving means that a later section deletes or renames the file, so another may take its path now.
	leaving
	gone
	rewritten
)

func (a *applier) apply(sections []*section) (Result, error) {
	a.written = map[string]File{}
	a.states = map[string]pathState{}
	a.removed = map[string]bool{}
	a.removedLinks = map[string]bool{}
	for _, s := range sections {
		if s.vacates() {
			a.states[s.oldPath] = leaving
		}
		if (s.deletes || s.renames) && s.oldMode&fileTypeMask == object.ModeSymlink {
			a.removedLinks[s.oldPath] = true
		}
	}
	for _, s := range sections {
		if err := a.applySection(s); err != nil {
			return Result{}, err
		}
	}
	return a.result()
}

func (a *applier) applySection(s *section) error {
	for _, path := range []string{s.oldPath, s.newPath} {
		if path != "" && !isValidPath(path) {
			return fault.Errorf(fault.BadRequest, "the patch names %.200q, which is not a valid path in a repository", path)
		}
	}
	old, err := a.source(s)
	if err != nil {
		return err
	}
	file, err := a.patched(s, old)
	if err != nil {
		return err
	}
	if s.oldPath != "" && !s.copies {
		a.removed[s.oldPath] = true
	}
	switch {
	case !s.deletes:
		err = a.write(s, old, file)
	case len(file.Content) > 0, file.ID != object.None && file.ID != a.emptyBlob():
		err = mismatch(s.path(), "it deletes the file, but not all of the file's lines")
	}
	if s.vacates() {
		a.states[s.oldPath] = gone
	}
	return err
}

// write records the file that a section made of old.
func (a *applier) write(s *section, old, file File) (err error) {
	if err := a.checkDestination(s); err != nil {
		return err
	}
	file.Path = s.newPath
	if file.Mode, err = newMode(s, old); err != nil {
		return err
	}
	if file.Mode == object.ModeSubmodule && file.ID == object.None {
		if file, err = a.parseSubmodule(file); err != nil {
			return err
		}
	}
	a.written[s.newPath] = file
	a.states[s.newPath] = rewritten
	return nil
}

func (a *applier) emptyBlob() object.ID {
	blob, _ := a.format.New(object.Blob, nil) // Only a hash collision is an error.
	return blob.ID
}

// source returns the file that a section starts from, or the zero File if it creates one. A rename or a
// copy starts from the tree, whatever earlier sections did, which is how two files can swap.
func (a *applier) source(s *section) (file File, err error) {
	if s.oldPath == "" {
		return File{}, nil
	}
	state := a.states[s.oldPath]
	switch {
	case s.renames || s.copies || state == untouched || state == leaving:
		file, err = a.tree.Find(s.oldPath)
	case state == gone:
		err = mismatch(s.oldPath, "an earlier part of the patch deletes or renames the file")
	default:
		file = a.written[s.oldPath]
	}
	switch {
	case err != nil:
		return File{}, err
	case file.Path != s.oldPath && s.mayCreate:
		s.creates = true
		s.oldPath = ""
		return File{}, nil
	case file.Path != s.oldPath:
		return File{}, fault.Errorf(fault.NoSuchPath, "the patch does not apply to %.200q: there is no such file", s.oldPath)
	case s.oldMode != 0 && (s.oldMode^file.Mode)&fileTypeMask != 0:
		return File{}, mismatch(s.oldPath, "it expects the mode %o, but the file has %o", s.oldMode, file.Mode)
	}
	return file, nil
}

// patched returns the content that a section makes of old. It reads no file whose content stays the same.
func (a *applier) patched(s *section, old File) (File, error) {
	if s.isBinary {
		content, err := a.applyBinary(s, old)
		return File{Content: content}, err
	}
	if len(s.hunks) == 0 {
		return old, nil
	}
	content, err := a.content(old)
	if err == nil {
		content, err = a.applyHunks(s, content)
	}
	return File{Content: content}, err
}

func (a *applier) content(file File) ([]byte, error) {
	switch {
	case file.ID == object.None:
		return file.Content, nil
	case file.Mode == object.ModeSubmodule:
		return []byte(submodulePrefix + file.ID.String() + "\n"), nil
	}
	return a.tree.Read(file)
}

// checkDestination checks that a section may write to its new path.
func (a *applier) checkDestination(s *section) error {
	found, err := a.tree.Find(s.newPath)
	state := a.states[s.newPath]
	switch {
	case err != nil:
		return err
	case found.Path != s.newPath && found.Mode == object.ModeSymlink && !a.removedLinks[found.Path]:
		return mismatch(s.newPath, "%.200q is a symbolic link", found.Path)
	case found.Path == s.newPath && (s.creates || s.renames || s.copies) && state != leaving && state != gone:
		return mismatch(s.newPath, "it creates the file, which exists already")
	}
	a.removed[s.newPath] = true
	return nil
}

func newMode(s *section, old File) (object.Mode, error) {
	mode := cmp.Or(s.newMode, old.Mode, object.ModeFile)
	switch kind := mode & fileTypeMask; {
	case s.oldPath != "" && kind != old.Mode&fileTypeMask:
		return 0, mismatch(s.path(), "the mode %o cannot become %o, unless the patch deletes the file and creates it again", old.Mode, mode)
	case kind == object.ModeDir:
		return 0, mismatch(s.path(), "%o is the mode of a directory", mode)
	case kind == object.ModeSymlink, kind == object.ModeSubmodule:
		return kind, nil
	case mode&0o100 != 0:
		return object.ModeExecutable, nil
	}
	return object.ModeFile, nil
}

func (a *applier) result() (result Result, err error) {
	for _, path := range slices.Sorted(maps.Keys(a.removed)) {
		found, err := a.tree.Find(path)
		if err != nil {
			return Result{}, err
		}
		if found.Path == path {
			result.Removed = append(result.Removed, path)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(a.written)) {
		result.Written = append(result.Written, a.written[path])
	}
	return result, nil
}

// parseSubmodule turns the text that stands for a submodule into its commit's id.
func (a *applier) parseSubmodule(file File) (File, error) {
	digits, ok := bytes.CutPrefix(file.Content, []byte(submodulePrefix))
	id, err := a.format.ParseID(string(digits[:min(len(digits), 2*a.format.Size())]))
	if !ok || err != nil || id == object.None {
		return File{}, mismatch(file.Path, "a submodule's line must be %q and a full id", submodulePrefix)
	}
	return File{Path: file.Path, Mode: file.Mode, ID: id}, nil
}

package stock

import (
	"bufio"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"time"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/reftable"
)

// viewConfig bounds git's memory, and spares it syncs of files that we throw away.
const viewConfig = `[core]
	repositoryFormatVersion = 1
	bare = true
	fsync = none
	bigFileThreshold = 64m
	packedGitWindowSize = 64m
	packedGitLimit = 256m
[extensions]
	objectFormat = %s
[pack]
	windowMemory = 128m
	writeReverseIndex = false
[uploadpack]
	allowAnySHA1InWant = true
	allowFilter = true
	allowSidebandAll = true
`

// View is a bare repository in a directory that the caller owns. It starts
// without objects or refs.
type View struct {
	dir     string
	format  object.Format
	packs   int
	hasRefs bool
	sealed  map[string]time.Time
}

// PackFiles are the paths of a pack's parts. Bitmap may be empty.
type PackFiles struct {
	Data, Index, Bitmap string
}

// NewView fills dir, which must be empty.
func NewView(dir string, f object.Format) (*View, error) {
	v := &View{dir: dir, format: f}
	return v, errors.Join(
		os.Mkdir(v.path("refs"), 0o700),
		os.Mkdir(v.path("objects"), 0o700),
		os.Mkdir(v.path("objects/pack"), 0o700),
		os.WriteFile(v.path("HEAD"), []byte("ref: refs/unborn\n"), 0o600),
		os.WriteFile(v.path("config"), fmt.Appendf(nil, viewConfig, f), 0o600),
	)
}

func (v *View) path(name string) string { return filepath.Join(v.dir, name) }

func packName(n int) string { return fmt.Sprint("pack-", n) }

// AddPack links a pack into the view. Packs are numbered from 0 as they are added.
func (v *View) AddPack(files PackFiles) error {
	base := v.path("objects/pack/" + packName(v.packs))
	v.packs++
	err := errors.Join(os.Symlink(files.Data, base+".pack"), os.Symlink(files.Index, base+".idx"))
	if err == nil && files.Bitmap != "" {
		err = os.Symlink(files.Bitmap, base+".bitmap")
	}
	return err
}

func (v *View) removePacks(numbers []int) (err error) {
	for _, n := range numbers {
		base := v.path("objects/pack/" + packName(n))
		err = errors.Join(err, os.Remove(base+".idx"), os.Remove(base+".pack"))
	}
	return errors.Join(err, v.Seal())
}

// SetRefs replaces the view's refs. They must come in order of name.
func (v *View) SetRefs(refs iter.Seq[reftable.Ref]) error {
	v.hasRefs = true
	file, err := os.Create(v.path("packed-refs"))
	if err != nil {
		return err
	}
	w := bufio.NewWriter(file) // It keeps its first error for Flush.
	_, _ = w.WriteString("# pack-refs with: peeled fully-peeled sorted \n")
	for ref := range refs {
		line := append(v.format.AppendID(w.AvailableBuffer(), ref.ID), ' ')
		line = append(append(line, ref.Name...), '\n')
		if ref.Peeled != object.None {
			line = append(v.format.AppendID(append(line, '^'), ref.Peeled), '\n')
		}
		_, _ = w.Write(line)
	}
	return errors.Join(w.Flush(), file.Close())
}

// SetHead names the branch that HEAD stands for, and seals the view again.
func (v *View) SetHead(branch string) error {
	if err := os.WriteFile(v.path("HEAD"), []byte("ref: "+branch+"\n"), 0o600); err != nil {
		return err
	}
	return v.Seal()
}

// Seal notes the state of the view's own files, once it is complete.
func (v *View) Seal() error {
	v.sealed = map[string]time.Time{}
	// Dated back, so that any later write shows however coarse the clock is.
	past := time.Now().Add(-time.Minute).Truncate(time.Second)
	for _, name := range []string{"HEAD", "config", "packed-refs", "refs", "objects/pack"} {
		switch err := os.Chtimes(v.path(name), past, past); {
		case err == nil:
			v.sealed[name] = past
		case name != "packed-refs" || v.hasRefs:
			return err
		}
	}
	return nil
}

// Intact reports whether the view's own files are as Seal found them.
func (v *View) Intact() bool {
	for name, modified := range v.sealed {
		if info, err := os.Stat(v.path(name)); err != nil || !info.ModTime().Equal(modified) {
			return false
		}
	}
	return true
}

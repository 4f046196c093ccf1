package stock

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
)

// Pack is a pack that git indexed or wrote. It outlives the view.
type Pack struct {
	pack.Pack

	file *os.File // It is nil if the caller owns the data.
}

// Close frees the pack's disk space. The pack may be nil.
func (p *Pack) Close() {
	if p != nil && p.file != nil {
		_ = p.file.Close() // It was only read.
	}
}

// openWrittenPack opens the pack that git wrote under name. A view is in the cache directory, where
// files may be changed or deleted at any time. So the pack is first unlinked, and then compared
// with its checksum.
func (v *View) openWrittenPack(name string) (*Pack, error) {
	file, err := os.Open(v.path(name + ".pack"))
	if err != nil {
		return nil, err
	}
	p := &Pack{file: file}
	err = os.Remove(file.Name())
	if err == nil {
		p.Pack, err = v.withWrittenIndex(name, file)
	}
	if err == nil {
		err = checkTrailer(v.format, file, p.Size)
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// withWrittenIndex returns the pack in data, with the index that git wrote for it under name.
func (v *View) withWrittenIndex(name string, data *os.File) (pack.Pack, error) {
	info, err := data.Stat()
	if err != nil {
		return pack.Pack{}, err
	}
	gitIndex, err := v.readVerified(name + ".idx")
	if err != nil {
		return pack.Pack{}, err
	}
	index, err := pack.ExtendGitIndex(v.format, gitIndex, data, info.Size())
	return pack.Pack{Data: data, Size: info.Size(), Index: index}, err
}

// readVerified reads a file that git wrote, and verifies the checksum at its end.
func (v *View) readVerified(name string) ([]byte, error) {
	data, err := os.ReadFile(v.path(name))
	if err != nil {
		return nil, err
	}
	return data, checkTrailer(v.format, bytes.NewReader(data), int64(len(data)))
}

func checkTrailer(f object.Format, data io.ReaderAt, size int64) error {
	file := io.NewSectionReader(data, 0, size)
	hash := f.NewHash()
	if _, err := io.CopyN(hash, file, size-int64(hash.Size())); err != nil {
		return fmt.Errorf("read git's output: %w", err)
	}
	if trailer, err := io.ReadAll(file); err != nil || !bytes.Equal(trailer, hash.Sum(nil)) {
		return errors.Join(errors.New("git's output was damaged in the cache"), err)
	}
	return nil
}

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
	// Bitmap is set by a full repack.
	Bitmap []byte

	file *os.File // Nil if the data is the caller's.
}

// Close frees the pack's disk space. The pack may be nil.
func (p *Pack) Close() {
	if p != nil && p.file != nil {
		_ = p.file.Close() // It was only read.
	}
}

// takePack opens the pack that git wrote under name. A view lies in the cache,
// where anything may happen to it, so each file is put out of harm's way first
// and then compared with the checksum that ends it.
func (v *View) takePack(name string) (_ *Pack, err error) {
	p := &Pack{}
	if p.file, err = os.Open(v.path(name + ".pack")); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			p.Close()
		}
	}()
	if err := os.Remove(p.file.Name()); err != nil {
		return nil, err
	}
	if _, err := v.takeIndex(name, p, p.file); err != nil {
		return nil, err
	}
	return p, checkTrailer(v.format, io.NewSectionReader(p.file, 0, p.Size))
}

func (v *View) takeIndex(name string, p *Pack, data *os.File) (*Pack, error) {
	info, err := data.Stat()
	if err != nil {
		return nil, err
	}
	index, err := v.take(name + ".idx")
	if err != nil {
		return nil, err
	}
	p.Data, p.Size = data, info.Size()
	p.Index, err = pack.IndexTypes(v.format, index, data, p.Size)
	return p, err
}

func (v *View) take(name string) ([]byte, error) {
	data, err := os.ReadFile(v.path(name))
	if err != nil {
		return nil, err
	}
	return data, checkTrailer(v.format, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
}

func checkTrailer(f object.Format, file *io.SectionReader) error {
	hash := f.NewHash()
	if _, err := io.CopyN(hash, file, file.Size()-int64(hash.Size())); err != nil {
		return fmt.Errorf("read git's output: %w", err)
	}
	if trailer, err := io.ReadAll(file); err != nil || !bytes.Equal(trailer, hash.Sum(nil)) {
		return errors.Join(errors.New("git's output was damaged in the cache"), err)
	}
	return nil
}

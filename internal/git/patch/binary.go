package patch

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"encoding/binary"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
)

const (
	base85Digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	// lengthLetters are the first characters of lines that hold 1 to 52 bytes.
	lengthLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	// inflateWork is the work of inflating a byte.
	inflateWork = 8
)

// binaryData is a file's whole content or a delta, compressed.
type binaryData struct {
	isDelta  bool
	size     int64
	deflated []byte
}

// parseBinary reads the data that makes the new file, and checks the optional data that makes the old one.
func (p *parser) parseBinary(s *section) (err error) {
	p.next()
	s.isBinary = true
	if s.binary, err = p.parseBinaryData(s); err != nil {
		return err
	}
	if s.binary == nil {
		return p.malformed(s, `a binary patch must begin with "literal" or "delta"`)
	}
	_, err = p.parseBinaryData(s)
	return err
}

// parseBinaryData returns nil if the current line does not begin binary data.
func (p *parser) parseBinaryData(s *section) (*binaryData, error) {
	method, digits, _ := bytes.Cut(p.peek(), []byte(" "))
	if string(method) != "literal" && string(method) != "delta" {
		return nil, nil
	}
	size, err := strconv.ParseUint(string(bytes.TrimSpace(digits)), 10, 40)
	if err != nil {
		return nil, p.malformed(s, "%.40q is not the size of binary data", digits)
	}
	if err := p.work.add(int64(size) * inflateWork); err != nil {
		return nil, err
	}
	data := &binaryData{isDelta: string(method) == "delta", size: int64(size)}
	for p.next(); len(p.peek()) != 1; p.next() {
		var ok bool
		if data.deflated, ok = appendBase85(data.deflated, p.peek()); !ok {
			return nil, p.malformed(s, "expected binary data, or the empty line that ends it")
		}
	}
	if !data.inflate(io.Discard) {
		return nil, p.malformed(s, "the binary data is corrupt, or does not have %d bytes", size)
	}
	p.next()
	return data, nil
}

// appendBase85 decodes a line: a letter for the number of bytes, five digits for each four of them, and a newline.
func appendBase85(data, line []byte) ([]byte, bool) {
	if len(line) == 0 {
		return nil, false
	}
	size := strings.IndexByte(lengthLetters, line[0]) + 1
	if size == 0 || len(line) != 1+(size+3)/4*5+1 {
		return nil, false
	}
	end := len(data) + size
	for digits := line[1 : len(line)-1]; len(digits) > 0; digits = digits[5:] {
		var group uint64
		for _, digit := range digits[:5] {
			value := strings.IndexByte(base85Digits, digit)
			if value < 0 {
				return nil, false
			}
			group = group*85 + uint64(value)
		}
		if group > math.MaxUint32 {
			return nil, false
		}
		data = binary.BigEndian.AppendUint32(data, uint32(group))
	}
	return data[:end], true
}

// inflate reports whether the data is intact and has its declared size.
func (d *binaryData) inflate(w io.Writer) bool {
	r, err := zlib.NewReader(bytes.NewReader(d.deflated))
	if err != nil {
		return false
	}
	n, err := io.Copy(w, io.LimitReader(r, d.size+1))
	return err == nil && n == d.size
}

// applyBinary returns the content that a binary section gives a file. The ids of its "index" line must
// be those of the content before and after.
func (a *applier) applyBinary(s *section, old File) ([]byte, error) {
	oldID, oldErr := a.format.ParseID(s.oldID)
	newID, newErr := a.format.ParseID(s.newID)
	if oldErr != nil || newErr != nil {
		return nil, errNoBinaryData(s)
	}
	if s.oldPath != "" {
		if err := a.checkID(s, old, oldID, "it was made for the blob %s, but the file is %s"); err != nil {
			return nil, err
		}
	}
	if newID == object.None {
		return nil, nil
	}
	content, err := a.expand(s, old)
	if err == nil {
		err = a.checkID(s, File{Content: content}, newID, "it should make the blob %s, but makes %s")
	}
	if !fault.Is(err, fault.Conflict) {
		return content, err
	}
	// Git needs no data for a blob that the repository has.
	found, lookupErr := a.tree.HasBlob(newID)
	if lookupErr != nil || !found {
		return nil, cmp.Or(lookupErr, err)
	}
	return a.tree.Read(File{Path: s.path(), Mode: object.ModeFile, ID: newID})
}

func errNoBinaryData(s *section) error {
	return mismatch(s.path(), `the file is binary, and the patch lacks its data or its full ids: make it with "git diff --binary"`)
}

func (a *applier) checkID(s *section, file File, want object.ID, complaint string) error {
	if file.ID == object.None {
		blob, err := a.format.New(object.Blob, file.Content)
		if err != nil {
			return mismatch(s.path(), "%w", err)
		}
		file.ID = blob.ID
	}
	if file.ID != want {
		return mismatch(s.path(), complaint, want, file.ID)
	}
	return nil
}

// expand builds the content that a section's binary data describes.
func (a *applier) expand(s *section, old File) ([]byte, error) {
	if s.binary == nil {
		return nil, errNoBinaryData(s)
	}
	if err := a.tree.Reserve(s.path(), s.binary.size); err != nil {
		return nil, err
	}
	data := bytes.NewBuffer(make([]byte, 0, s.binary.size+bytes.MinRead))
	s.binary.inflate(data) // The parser has checked it.
	if !s.binary.isDelta {
		return data.Bytes(), nil
	}
	size, err := pack.DeltaResultSize(data.Bytes())
	if err != nil {
		return nil, mismatch(s.path(), "its binary delta is malformed")
	}
	if err := a.tree.Reserve(s.path(), size); err != nil {
		return nil, err
	}
	base, err := a.content(old)
	if err != nil {
		return nil, err
	}
	content, err := pack.ApplyDelta(base, data.Bytes())
	if err != nil {
		return nil, mismatch(s.path(), "its binary delta does not fit the file")
	}
	return content, nil
}

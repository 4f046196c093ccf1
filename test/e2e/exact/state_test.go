package exact

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

// A state is what a client's bare repository holds. It is read from the files, which is quicker than asking git.
type state struct {
	head    string
	refs    map[string]object.ID
	shallow idSet
	objects idSet
	// packs are the packs by name. Clients are configured never to unpack one.
	packs map[string]packInfo
}

type packInfo struct {
	// repeated are the objects that the pack holds more than once.
	repeated     idSet
	hasOfsDeltas bool
}

func readState(t *testing.T, f object.Format, dir string) state {
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if !errors.Is(err, fs.ErrNotExist) {
			must(t, err)
		}
		return string(data)
	}
	s := state{head: read("HEAD"), refs: map[string]object.ID{}, shallow: idSet{}, objects: idSet{}, packs: map[string]packInfo{}}
	for id := range strings.FieldsSeq(read("shallow")) {
		s.shallow[parseID(t, id)] = true
	}
	for line := range strings.Lines(read("packed-refs")) {
		if fields := strings.Fields(line); len(fields) == 2 {
			s.refs[fields[1]] = parseID(t, fields[0])
		}
	}
	for _, name := range listFiles(t, dir) {
		base, isIndex := strings.CutSuffix(name, ".idx")
		switch {
		case strings.HasPrefix(name, "refs/"):
			s.refs[name] = parseID(t, strings.TrimSpace(read(name)))
		case isIndex:
			s.packs[base] = s.addPack(f, []byte(read(name)), read(base+".pack"))
		case strings.HasPrefix(name, "objects/") && !strings.HasPrefix(name, "objects/pack/"):
			t.Fatalf("%s holds the loose object %s", dir, name)
		}
	}
	return s
}

// addPack reads an index of version 2: a header, 256 counts, and tables of ids, checksums and offsets.
func (s state) addPack(f object.Format, index []byte, pack string) packInfo {
	const idsAt = 8 + 256*4
	count := int(binary.BigEndian.Uint32(index[idsAt-4:]))
	offsets := index[idsAt+count*(f.Size()+4):]
	info := packInfo{repeated: idSet{}}
	var previous object.ID
	for i := range count {
		id := object.ID(index[idsAt+i*f.Size():][:f.Size()])
		if id == previous {
			info.repeated[id] = true
		}
		previous = id
		s.objects[id] = true
		if pack[binary.BigEndian.Uint32(offsets[4*i:])]>>4&7 == gittest.KindOfsDelta {
			info.hasOfsDeltas = true
		}
	}
	return info
}

// listFiles returns the files below dir, relative to it.
func listFiles(t *testing.T, dir string) (names []string) {
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return names
}

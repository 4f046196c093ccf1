// Package sorted stores a map as a short stack of sorted, immutable tables, so that changing one key
// costs the same however many there are. Packages reftable and annotation say what the records mean.
//
// A table is searched in place. Its integers are little endian:
//
//	magic | version u8 | unit u8 | count u32 | count × end u32 | records
//
// An end is the offset, within the records, just past one record:
//
//	units uvarint | value, of units × unit bytes | key
package sorted

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/refkeeper/refkeeper/internal/base/codec"
)

const (
	version    = 1
	headerSize = 10
)

// Kind is one use of tables.
type Kind struct {
	// Name is what errors call such a table. Magic has four bytes.
	Name, Magic string
	// Units are the units that a table may have, and MaxUnits is how many of them a value may take.
	Units    []int
	MaxUnits int
}

// Record is a key, which is never empty, and its value.
type Record struct{ Key, Value string }

// Table is a list of records sorted by key. The zero Table is empty.
type Table struct {
	raw           string
	ends, records string
	unit          int
}

// Builder makes a table. Its records must be added in order of key, each once.
type Builder struct {
	kind          Kind
	unit          int
	ends, records []byte
}

// NewBuilder starts a table in which the size of every value is a multiple of unit.
func (k Kind) NewBuilder(unit int) *Builder { return &Builder{kind: k, unit: unit} }

// Add appends a record, whose value is the given parts joined together.
func (b *Builder) Add(key string, value ...string) {
	size := 0
	for _, part := range value {
		size += len(part)
	}
	b.records = binary.AppendUvarint(b.records, uint64(size/b.unit))
	for _, part := range value {
		b.records = append(b.records, part...)
	}
	b.records = append(b.records, key...)
	b.ends = binary.LittleEndian.AppendUint32(b.ends, uint32(len(b.records)))
}

// Table returns the records that were added.
func (b *Builder) Table() (Table, error) {
	if len(b.records) > math.MaxUint32 {
		return Table{}, fmt.Errorf("the %s would take more than 4 GiB", b.kind.Name)
	}
	if len(b.ends) == 0 {
		return Table{}, nil
	}
	header := append(codec.Header(b.kind.Magic, version), byte(b.unit))
	header = binary.LittleEndian.AppendUint32(header, uint32(len(b.ends)/4))
	return b.kind.Parse(string(header) + string(b.ends) + string(b.records))
}

// Parse checks raw and returns the table that it holds.
func (k Kind) Parse(raw string) (Table, error) {
	if raw == "" {
		return Table{}, nil
	}
	if _, err := codec.CutHeader(k.Name, raw, k.Magic, version); err != nil {
		return Table{}, err
	}
	if len(raw) < headerSize {
		return Table{}, fmt.Errorf("%w %s: no header", codec.ErrMalformed, k.Name)
	}
	unit := int(raw[5])
	count := uint32At(raw, 6)
	body := raw[headerSize:]
	if !slices.Contains(k.Units, unit) || count > len(body)/4 {
		return Table{}, fmt.Errorf("%w %s: %d records with a unit of %d bytes", codec.ErrMalformed, k.Name, count, unit)
	}
	t := Table{raw: raw, ends: body[:4*count], records: body[4*count:], unit: unit}
	if err := k.validate(&t); err != nil {
		return Table{}, err
	}
	return t, nil
}

func (k Kind) validate(t *Table) error {
	start := 0
	previousKey := ""
	for i := range t.Len() {
		end := uint32At(t.ends, 4*i)
		if end <= start || end > len(t.records) {
			return fmt.Errorf("%w %s: record %d has a wrong size", codec.ErrMalformed, k.Name, i)
		}
		units, rest := cutUnits(t.records[start:end])
		if units < 0 || units > k.MaxUnits || units*t.unit > len(rest) {
			return fmt.Errorf("%w %s: the value of record %d has a wrong size", codec.ErrMalformed, k.Name, i)
		}
		key := rest[units*t.unit:]
		if key <= previousKey {
			return fmt.Errorf("%w %s: record %d is out of order", codec.ErrMalformed, k.Name, i)
		}
		start = end
		previousKey = key
	}
	if start != len(t.records) {
		return fmt.Errorf("%w %s: bytes follow the last record", codec.ErrMalformed, k.Name)
	}
	return nil
}

// Raw is the table's stored form.
func (t Table) Raw() string { return t.raw }

// Len counts the records.
func (t Table) Len() int { return len(t.ends) / 4 }

func (t *Table) at(i int) Record {
	start := 0
	if i > 0 {
		start = uint32At(t.ends, 4*(i-1))
	}
	record := t.records[start:uint32At(t.ends, 4*i)]
	units := int(record[0])
	rest := record[1:]
	if units >= 0x80 { // Refs never take this branch, so they are spared the call.
		units, rest = cutUnits(record)
	}
	return Record{Key: rest[units*t.unit:], Value: rest[:units*t.unit]}
}

// seek returns the position of the first record not before key.
func (t *Table) seek(key string) int {
	return sort.Search(t.Len(), func(i int) bool { return t.at(i).Key >= key })
}

// cutUnits splits a record after its first field. It returns -1 unless that is a 32-bit number in its
// shortest form.
func cutUnits(record string) (units int, rest string) {
	for i := range min(len(record), binary.MaxVarintLen32) {
		units |= int(record[i]&0x7f) << (7 * i)
		if record[i] == 0 && i > 0 {
			break
		}
		if record[i] < 0x80 {
			return units, record[i+1:]
		}
	}
	return -1, ""
}

func uint32At(s string, offset int) int {
	return int(binary.LittleEndian.Uint32([]byte(s[offset : offset+4])))
}

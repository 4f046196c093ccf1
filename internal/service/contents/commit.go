package contents

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// Commit is a parsed commit. Its text is converted to UTF-8 if it names its encoding.
type Commit struct {
	ID, Tree          object.ID
	Parents           []object.ID
	Author, Committer Person
	Message           string
}

// Person is who wrote or committed something, and when. A malformed time reads as the start of 1970.
type Person struct {
	Name, Email string
	Time        time.Time
}

// maxUnixTime is a day before the end of the year 9999, after which RFC 3339 has no dates.
const maxUnixTime = 253402300799 - 24*60*60

var timePattern = regexp.MustCompile(`^\s*([0-9]+)(?:\s+([+-](?:[01][0-9]|2[0-3])[0-5][0-9])$)?`)

// Commit reads a commit.
func (r *Reader) Commit(ctx context.Context, id object.ID) (Commit, error) {
	data, err := r.read(ctx, id, object.Commit)
	if err != nil {
		return Commit{}, err
	}
	return parseCommit(r.Format, id, data)
}

// CommitAt reads the commit that a revision leads to.
func (r *Reader) CommitAt(ctx context.Context, revision string) (Commit, error) {
	id, err := r.ResolveCommit(ctx, revision)
	if err != nil {
		return Commit{}, err
	}
	return r.Commit(ctx, id)
}

// hashCommit parses a commit that was read by its number. Its id costs less to compute than to read from an index.
func hashCommit(f object.Format, data []byte) (Commit, error) {
	o, err := f.New(object.Commit, data)
	if err != nil {
		return Commit{}, err
	}
	return parseCommit(f, o.ID, data)
}

func parseCommit(f object.Format, id object.ID, data []byte) (Commit, error) {
	tree, parents, err := f.TreeAndParents(object.Object{ID: id, Type: object.Commit, Data: data})
	if err != nil {
		return Commit{}, err
	}
	commit := Commit{ID: id, Tree: tree, Parents: parents}
	headers, message, _ := strings.Cut(toUTF8(string(data)), "\n\n")
	commit.Author = parsePerson(header(headers, "author"))
	commit.Committer = parsePerson(header(headers, "committer"))
	commit.Message = message
	return commit, nil
}

func header(headers, name string) string {
	_, rest, _ := strings.Cut(headers, "\n"+name+" ")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func toUTF8(commit string) string {
	headers, _, _ := strings.Cut(commit, "\n\n")
	if encoding, err := htmlindex.Get(header(headers, "encoding")); err == nil {
		if converted, err := encoding.NewDecoder().String(commit); err == nil {
			return converted
		}
	}
	return commit
}

// parsePerson reads what it can of an author or committer line, since old histories have malformed lines.
func parsePerson(line string) Person {
	name, rest, _ := strings.Cut(line, "<")
	email, _, _ := strings.Cut(rest, ">")
	return Person{strings.TrimSpace(name), email, parseTime(rest[strings.LastIndex(rest, ">")+1:])}
}

func parseTime(text string) time.Time {
	match := timePattern.FindStringSubmatch(text)
	if match == nil {
		return time.Unix(0, 0).UTC()
	}
	seconds, err := strconv.ParseInt(match[1], 10, 64)
	if err != nil || seconds > maxUnixTime {
		seconds = 0
	}
	zone, _ := strconv.Atoi(match[2]) // It is 0 if there is none.
	hours, minutes := zone/100, zone%100
	return time.Unix(seconds, 0).In(time.FixedZone("", hours*3600+minutes*60))
}

func (c Commit) encode() []byte {
	data := fmt.Appendf(nil, "tree %s\n", c.Tree)
	for _, parent := range c.Parents {
		data = fmt.Appendf(data, "parent %s\n", parent)
	}
	return fmt.Appendf(data, "author %s\ncommitter %s\n\n%s", c.Author.encode(), c.Committer.encode(), c.Message)
}

func (p Person) encode() string {
	return fmt.Sprintf("%s <%s> %d %s", p.Name, p.Email, p.Time.Unix(), p.Time.Format("-0700"))
}

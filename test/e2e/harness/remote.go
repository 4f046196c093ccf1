package harness

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// The services of smart HTTP.
const (
	UploadPack  = "git-upload-pack"
	ReceivePack = "git-receive-pack"
)

// Remote speaks smart HTTP to one repository, which need not exist.
type Remote struct {
	Client
	// Name is OWNER/NAME, as it goes in a path.
	Name   string
	Format object.Format
}

// Remote addresses a repository by name.
func (c Client) Remote(name string, f object.Format) Remote {
	return Remote{Client: c, Name: name, Format: f}
}

// NewRemote addresses a repository under a name that nothing has used.
func (c Client) NewRemote(f object.Format) Remote {
	return c.Remote(UniqueName()+"/"+string(f), f)
}

// UniqueName is a new name for an owner or a repository, in lower case.
func UniqueName() string { return "t" + strings.ToLower(rand.Text()[:12]) }

// On addresses the same repository on another server.
func (r Remote) On(s *Server) Remote { return s.Remote(r.Name, r.Format) }

// GitURL is the address to give git, with the token in it.
func (r Remote) GitURL() string {
	return strings.Replace(r.URL, "://", "://admin:"+r.Token+"@", 1) + "/" + r.Name
}

// Advertise asks for a service's advertisement in a version of the protocol, as stock git does.
func (r Remote) Advertise(service string, version int) Response {
	r.t.Helper()
	header := versionHeader(version)
	header.Set("User-Agent", "git/2.56.0")
	return r.Do(Request{Path: "/" + r.Name + "/info/refs?service=" + service, Header: header})
}

// Request is the request that posts body to a service.
func (r Remote) Request(service string, version int, body []byte) Request {
	header := versionHeader(version)
	header.Set("Content-Type", "application/x-"+service+"-request")
	return Request{Method: http.MethodPost, Path: "/" + r.Name + "/" + service, Header: header, Body: body}
}

func versionHeader(version int) http.Header {
	if version == 0 {
		return http.Header{}
	}
	return http.Header{"Git-Protocol": {"version=" + strconv.Itoa(version)}}
}

// Answer parses a response, which must be a 200.
func (r Remote) Answer(response Response) Answer {
	r.t.Helper()
	answer, err := ParseAnswer(response.Body)
	if response.Status != http.StatusOK || err != nil {
		r.t.Fatalf("%s: %v: %v", r.Name, response, err)
	}
	return answer
}

// Upload posts lines to upload-pack.
func (r Remote) Upload(version int, lines ...string) Answer {
	r.t.Helper()
	return r.Answer(r.Do(r.Request(UploadPack, version, Packets(lines...))))
}

// CommandLines returns the lines of a version 2 request.
func (r Remote) CommandLines(command string, arguments ...string) []string {
	return slices.Concat([]string{"command=" + command, "object-format=" + string(r.Format), Delimiter}, arguments, []string{Flush})
}

// LsRefs sends the ls-refs command of protocol version 2.
func (r Remote) LsRefs(arguments ...string) Answer {
	r.t.Helper()
	return r.Upload(2, r.CommandLines("ls-refs", arguments...)...)
}

// BeginFetch sends a fetch of one object, and does not read the answer.
func (r Remote) BeginFetch(id object.ID, arguments ...string) *Call {
	r.t.Helper()
	lines := r.CommandLines("fetch", append(arguments, "want "+id.String(), "done")...)
	return r.Begin(r.Request(UploadPack, 2, Packets(lines...))).End()
}

// Fetch sends the fetch command of protocol version 2.
func (r Remote) Fetch(arguments ...string) Answer {
	r.t.Helper()
	return r.Upload(2, r.CommandLines("fetch", arguments...)...)
}

// Refs maps the names of refs to ids in hexadecimal.
type Refs map[string]string

// Refs lists the refs, without HEAD.
func (r Remote) Refs() Refs {
	r.t.Helper()
	answer := r.LsRefs()
	if !slices.Contains(answer.Lines, Flush) {
		r.t.Fatalf("ls-refs of %s: %v", r.Name, answer)
	}
	return parseRefs(answer.Lines)
}

func parseRefs(lines []string) Refs {
	refs := Refs{}
	for _, line := range lines {
		if id, name, ok := strings.Cut(line, " "); ok && name != "HEAD" {
			refs[name] = id
		}
	}
	return refs
}

// Head returns the branch that HEAD names, even if that branch does not exist yet.
func (r Remote) Head() string {
	r.t.Helper()
	lines := r.LsRefs("symrefs", "unborn", "ref-prefix HEAD").Lines
	_, target, _ := strings.Cut(lines[0], " symref-target:")
	return target
}

// Exists reports whether the repository can be fetched from.
func (r Remote) Exists() bool {
	r.t.Helper()
	response := r.Advertise(UploadPack, 0)
	if response.Status != http.StatusOK && response.Status != http.StatusNotFound {
		r.t.Fatalf("%s: %v", r.Name, response)
	}
	return response.Status == http.StatusOK
}

// Create makes the repository, empty, through the API.
func (r Remote) Create() Remote {
	r.t.Helper()
	body := `{"name":"` + r.Name + `","object_format":"` + string(r.Format) + `"}`
	if response := r.API(http.MethodPost, "/repos", body); response.Status != http.StatusCreated {
		r.t.Fatalf("create %s: %v", r.Name, response)
	}
	return r
}

package team

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/refkeeper/refkeeper/internal/server/api"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// listedByName are the lists whose cursor may be any text, since each has its place among the names.
var listedByName = []string{"/repos", "/users", "/teams", "/teams/{team}/members", "/trusts", "/usage", "/quotas"}

func TestEveryRouteRefusesAQueryThatItDoesNotUnderstand(t *testing.T) {
	t.Parallel()
	p := newProject(t, harness.Shared(t))
	spec := loadSpec(t, p.Client)
	for _, r := range api.Routes() {
		route := withoutDots(apiRoute(r.Method, r.Path))
		path := regexp.MustCompile(`\{.*?}`).ReplaceAllString(strings.Replace(r.Path, "{owner}/{name}", p.Name, 1), "x")
		refuses := func(query, because string) {
			t.Helper()
			got := p.API(r.Method, path+"?"+query, "")
			if got.Status != http.StatusBadRequest || !strings.Contains(string(got.Body), because) {
				t.Errorf("%s with %s: want 400 and %q: %v", route, query, because, got)
			}
		}
		refuses("author=dev01", `\"author\" is unknown`)
		refuses("dry_run", `\"dry_run\" is unknown`)
		refuses("limit=%zz", "not percent-encoded")
		refuses("limit=1;user=dev01", "not percent-encoded")

		var described []string
		for _, parameter := range spec.operations[route].Parameters {
			if parameter.Value.In != openapi3.ParameterInQuery {
				continue
			}
			name, schema := parameter.Value.Name, parameter.Value.Schema.Value
			described = append(described, name)
			refuses(strings.ToUpper(name)+"=1", "is unknown")
			if schema.Type.Is(openapi3.TypeArray) {
				continue
			}
			refuses(name+"=1&"+name+"=1", "is repeated")
			cursor := name == "after" && !slices.Contains(listedByName, r.Path)
			if !schema.Type.Is(openapi3.TypeString) || len(schema.Enum) > 0 || cursor {
				refuses(name+"=some-thing", "")
			}
		}
		sameSet(t, "the query of "+route+" in openapi.yaml", described, "the server", slices.Clone(r.Query))
	}
	if !p.Exists() {
		t.Error("a request that was refused has deleted the repository")
	}
}

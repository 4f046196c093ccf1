package team

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/refkeeper/refkeeper/api"
	serverapi "github.com/refkeeper/refkeeper/internal/server/api"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// spec is the OpenAPI file that a server hands out. TestEveryRouteWithEveryCaller
// holds each of its requests and answers against it.
type spec struct {
	*openapi3.T
	// operations are by route, as the table names them.
	operations map[string]*openapi3.Operation
}

// loadSpec closes every schema, which the file does not, so that fields can be added.
func loadSpec(t *testing.T, c harness.Client) spec {
	doc, err := openapi3.NewLoader().LoadFromData(c.Get(api.Prefix + "/openapi.yaml").Body)
	check(t, err)
	check(t, doc.Validate(t.Context()))
	for _, schema := range doc.Components.Schemas {
		schema.Value.WithoutAdditionalProperties()
	}
	s := spec{doc, map[string]*openapi3.Operation{}}
	for path, item := range doc.Paths.Map() {
		for method, operation := range item.Operations() {
			s.operations[apiRoute(method, path)] = operation
		}
	}
	return s
}

// withoutDots is for OpenAPI, which cannot say that a parameter may have slashes.
func withoutDots(route string) string { return strings.ReplaceAll(route, "...}", "}") }

func (s spec) checkRequest(t *testing.T, r routeCase) {
	t.Helper()
	operation := s.operations[withoutDots(r.route)]
	if operation == nil {
		return
	}
	query, err := url.ParseQuery(r.query)
	check(t, err)
	for name := range query {
		if operation.Parameters.GetByInAndName(openapi3.ParameterInQuery, name) == nil {
			t.Errorf("%s: the parameter %s is not described", r.route, name)
		}
	}
	switch body := operation.RequestBody; {
	case r.body != "" && body == nil, r.body == "" && body != nil && body.Value.Required:
		t.Errorf("%s: the body %q is not as described", r.route, r.body)
	case r.body != "" && body.Value.Content.Get("application/octet-stream") == nil:
		conforms(t, r, body.Value.Content.Get("application/json"), r.body)
	}
}

func (s spec) checkAnswer(t *testing.T, r routeCase, got harness.Response) {
	t.Helper()
	operation := s.operations[withoutDots(r.route)]
	if operation == nil {
		return
	}
	described, mediaType := operation.Responses.Status(got.Status), got.Header.Get("Content-Type")
	if got.Status >= http.StatusBadRequest {
		described = operation.Responses.Default()
	}
	if described == nil || described.Value.Content.Get(mediaType) == nil {
		t.Errorf("%s: status %d with %s is not described", r.route, got.Status, mediaType)
		return
	}
	if strings.HasSuffix(mediaType, "json") {
		for line := range strings.Lines(string(got.Body)) {
			conforms(t, r, described.Value.Content.Get(mediaType), line)
		}
	}
}

func conforms(t *testing.T, r routeCase, media *openapi3.MediaType, text string) {
	t.Helper()
	if err := media.Schema.Value.VisitJSON(harness.Decode[any](t, text), openapi3.EnableFormatValidation()); err != nil {
		t.Errorf("%s: %.500s does not fit its schema: %.300v", r.route, text, err)
	}
}

func TestOpenAPIHasTheServedRoutes(t *testing.T) {
	t.Parallel()
	var described, served, tried []string
	for route, operation := range loadSpec(t, harness.Shared(t).Client).operations {
		described = append(described, fmt.Sprint(route, " for ", operation.Extensions["x-access"]))
	}
	for _, r := range serverapi.Routes() {
		served = append(served, withoutDots(apiRoute(r.Method, r.Path))+" for "+r.Access)
	}
	for _, r := range table {
		if front, _, _ := r.parts(); front == "api" {
			tried = append(tried, fmt.Sprint(withoutDots(r.route), " for ", r.needs))
		}
	}
	sameSet(t, "openapi.yaml", described, "the server", served)
	sameSet(t, "openapi.yaml", described, "the table", tried)
}

// Answers show only the fields that they happen to have, and types show all.
func TestOpenAPIHasTheFieldsOfTheGeneratedTypes(t *testing.T) {
	t.Parallel()
	fields := map[string][]string{}
	for _, value := range []any{
		api.Failure{}, api.Progress{}, api.Repositories{}, api.Create{}, api.NewFork{}, api.DefaultBranch{}, api.Visibility{}, api.Rules{},
		api.Log{}, api.Restore{}, api.Restored{}, api.Compact{}, api.Compacted{}, api.GC{}, api.Upgrade{}, api.Upgraded{}, api.Swept{}, api.Checked{},
		api.Repair{}, api.RepairAll{}, api.Repaired{}, api.Undelete{},
		api.Refs{}, api.SetRef{}, api.Commits{}, api.Tree{}, api.Changes{}, api.NewCommit{}, api.Committed{},
		api.NewMerge{}, api.Landed{}, api.NewRevert{}, api.NewCherryPick{}, api.Picked{}, api.Prune{}, api.Pruned{}, api.Forks{},
		api.Branches{}, api.Files{}, api.Matches{}, api.Blame{},
		api.NewCheck{}, api.Checks{}, api.NewReview{}, api.Reviews{},
		api.Events{}, api.AddWebhook{}, api.Webhooks{}, api.PurgeLFS{}, api.PurgedLFS{},
		api.NewCredential{}, api.NewToken{}, api.Tokens{}, api.NewKey{}, api.Keys{}, api.RevokedToken{}, api.RemovedKey{}, api.Listed{}, api.Record{},
		api.Rename{}, api.Rotation{}, api.Caller{}, api.NewUser{}, api.Users{}, api.NewMembers{}, api.Teams{}, api.NewGrants{}, api.HeldGrants{},
		api.NewTrust{}, api.Trusts{}, api.RemovedTrust{}, api.Usages{}, api.NewQuota{}, api.Quotas{}, api.Audit{},
	} {
		collectFields(fields, reflect.TypeOf(value))
	}
	schemas := loadSpec(t, harness.Shared(t).Client).Components.Schemas
	sameSet(t, "openapi.yaml", slices.Collect(maps.Keys(schemas)), "the list of types", slices.Collect(maps.Keys(fields)))
	for name, schema := range schemas {
		sameSet(t, "the schema "+name, slices.Collect(maps.Keys(schema.Value.Properties)), "its type", fields[name])
	}
}

// collectFields notes the JSON fields of each struct that t leads to.
func collectFields(fields map[string][]string, t reflect.Type) {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice:
		collectFields(fields, t.Elem())
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(t) {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && !slices.Contains(fields[t.Name()], name) {
				fields[t.Name()] = append(fields[t.Name()], name)
				collectFields(fields, field.Type)
			}
		}
	}
}

package repair_test

import (
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/lss/disk/disktest"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/names"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

const formerName = "team/old"

func TestRepairOfARenamedRepository(t *testing.T) {
	// Each case damages one mutable key. id is the repository's.
	for name, damaged := range map[string]func(id string) string{
		"former name": func(string) string { return names.Key(formerName) },
		"new name":    func(string) string { return names.Key(repoName) },
		"pointer":     func(id string) string { return keys.RepoPrefix + id + "/" + keys.Pointer },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := storetest.NewMemory()
			before := serveRecovered(t, s)
			pushNewBranch(before.Remote(formerName, object.SHA1))
			renamed := harness.Decode[api.Repository](t, before.API(http.MethodPost, "/repos/"+formerName+"/rename", `{"name": "`+repoName+`"}`).Body)
			refs := before.Remote(repoName, object.SHA1).Refs()
			key := damaged(renamed.ID)
			value, err := s.Load(t.Context(), key, store.Absent)
			disktest.Must(t, err)
			_, err = s.Swap(t.Context(), key, value.Version, []byte("{"))
			disktest.Must(t, err)

			after := serveRecovered(t, s)
			if name == "pointer" { // Without the pointer, only a manifest says that the name is a former one.
				for _, request := range [][2]string{{http.MethodDelete, ""}, {http.MethodPost, "/repair"}} {
					got := after.API(request[0], "/repos/"+formerName+request[1], "")
					if after.Get("/api/v1/repos/"+repoName).Status != http.StatusInternalServerError {
						t.Fatalf("%v reached the repository by its former name: %v", request, got)
					}
				}
			}
			if repaired := after.API(http.MethodPost, "/repair", "{}"); !strings.Contains(string(repaired.Body), "Rebuild") {
				t.Fatalf("the repair answered %v", repaired)
			}
			for _, name := range []string{formerName, repoName} {
				if got := after.Remote(name, object.SHA1).Refs(); !maps.Equal(got, refs) {
					t.Errorf("%s has %v, want %v", name, got, refs)
				}
			}
			if checked := after.API(http.MethodPost, "/check", "{}"); strings.Contains(string(checked.Body), `"problems":["`) {
				t.Errorf("the check finds %v", checked)
			}
		})
	}
}

package server_test

import (
	"net/http"
	"testing"

	"github.com/refkeeper/refkeeper/internal/lss/disk/disktest"
	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
)

func TestADamagedRepositoryIsNotKnownOnlyByAFormerName(t *testing.T) {
	s := storetest.NewMemory()
	before := startNode(t, s)
	before.createRepos(t, "z/former")
	before.callAsAdmin(t, http.MethodPost, "/repos/z/former/rename", `{"name":"a/current"}`)
	reader := before.tokenFor(t, "ana", "read", "a/*")
	listing, err := census.Take(t.Context(), s)
	disktest.Must(t, err)
	id := listing.Names["a/current"].ID
	if name := listing.NameOf(id); name != "" {
		t.Errorf("the census picks %s of two names, and a repair refuses the former one", name)
	}

	s.Lose(id.PointerKey())
	for _, key := range catalogueKeys(t, s, "") {
		disktest.Must(t, s.Delete(t.Context(), key))
	}
	after := startNode(t, s)
	disktest.Must(t, after.Catalogue.RebuildIfIncomplete(t.Context()))
	after.expectListed(t, reader, "/repos?", "a/current")
}

package salvage

import (
	"testing"

	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func TestAFormerNameDoesNotHideALostOne(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	harness.Succeeds(t, s.Command("repo", "rename", nameOf(0), "team/renamed"))
	s.Kill()
	s.overwrite(s.newestRecord("names/team/renamed"), make([]byte, 8))
	s.salvage(1, "May be set back: team/renamed: its name is lost")
}

package stock

import (
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

func TestALaterChangeToAViewHidesNoDamage(t *testing.T) {
	overwrite := func(path string) error { return os.WriteFile(path, []byte("\n"), 0o600) }
	for name, harm := range map[string]func(string) error{
		"config": overwrite, "packed-refs": overwrite, "refs": os.Remove, "objects/pack/pack-0.idx": os.Remove,
	} {
		v, err := NewView(t.TempDir(), object.SHA1)
		err = errors.Join(err,
			v.AddPack(PackFiles{Data: "data", Index: "index"}), v.unlink(0, ".pack"),
			v.SetRefs(slices.Values([]object.Ref{{Name: "refs/heads/main"}})))
		if err != nil || !v.Intact() {
			t.Fatalf("a new view is not intact: %v", err)
		}
		if err := errors.Join(harm(v.path(name)), v.SetHead("refs/heads/main")); err != nil || v.Intact() {
			t.Errorf("the damage to %s went unnoticed: %v", name, err)
		}
	}
}

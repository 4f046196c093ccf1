package backup

import (
	"strings"

	"github.com/refkeeper/refkeeper/internal/lfs"
	"github.com/refkeeper/refkeeper/internal/manifest"
	"github.com/refkeeper/refkeeper/internal/member"
)

const (
	formatKey = "format"
	// ownPrefix begins the keys in which a destination remembers what was copied to it.
	ownPrefix = "copy/"
)

// staysBehind reports whether a key, of either space, describes one store and
// not its content. Such a key is neither copied nor compared.
func staysBehind(key string) bool {
	id, inRepo := manifest.RepoOf(key)
	return strings.HasPrefix(key, ownPrefix) || strings.HasPrefix(key, member.Prefix) || inRepo && key == id.TurnsKey()
}

// isSetting reports whether merely starting a server can write a key. A
// destination that has its own value keeps it, and is not refused for it.
func isSetting(key string) bool {
	return key == "access/admin" || key == "settings/retention" || key == "settings/ssh-host-key"
}

func pointerOf(key string) (manifest.RepoID, bool) {
	id, inRepo := manifest.RepoOf(key)
	return id, inRepo && key == id.PointerKey()
}

func isPin(key string) bool {
	_, err := manifest.ParsePin(key)
	return err == nil
}

// digestIn returns the digest in a key of a known kind.
func digestIn(key string) (digest manifest.Digest, ok bool) {
	if o, isLFS := lfs.ParseKey(key); isLFS {
		return o.OID, true
	}
	_, known := manifest.EpochOf(key)
	return digest, known && digest.UnmarshalText([]byte(key[strings.LastIndex(key, "-")+1:])) == nil
}

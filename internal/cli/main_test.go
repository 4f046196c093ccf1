package cli

import (
	"log"
	"os"
	"path/filepath"
	"testing"
)

// TestMain keeps commands that run in this process away from the developer's logins and git configuration.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "refkeeper-home")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(home)
	for name, value := range map[string]string{
		"HOME": home, "XDG_CONFIG_HOME": home, "GIT_CONFIG_GLOBAL": filepath.Join(home, "gitconfig"),
		urlVariable: "", tokenVariable: "", adminTokenVariable: "",
	} {
		if err := os.Setenv(name, value); err != nil {
			log.Panic(err)
		}
	}
	m.Run()
}

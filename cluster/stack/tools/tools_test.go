package tools

import (
	"strings"
	"testing"
)

func TestWithoutAnInstallerItSaysWhatToInstall(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, err := Set{Name: "absent", Packages: []string{"anything=1"}}.Install(t.Context())
	if err == nil || !strings.Contains(err.Error(), "micromamba, mamba and conda") || !strings.Contains(err.Error(), "anything=1") {
		t.Errorf("got %v", err)
	}
}

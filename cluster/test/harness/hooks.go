package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ExampleHooks returns the files of examples/hooks, after replacing each old text with its new one.
func (f *Fixture) ExampleHooks(oldNew ...string) map[string]string {
	paths, _ := filepath.Glob(filepath.Join(Local.Root, "examples", "hooks", "*"))
	files := map[string]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		f.Must(err)
		files[filepath.Base(path)] = strings.NewReplacer(oldNew...).Replace(string(text))
	}
	return files
}

// AwaitSuperusersDenied waits until the example's webhook answers.
func (f *Fixture) AwaitSuperusersDenied(denied bool) {
	f.Helper()
	f.Eventually(func() string {
		err := Local.Client.Create(f.Context(), f.Resource("Role", "root", "", "spec: {initProvider: {superuser: true}}"), client.DryRunAll)
		if denied && !strings.Contains(fmt.Sprint(err), "may not be superusers here") || !denied && err != nil {
			return fmt.Sprint("creating a superuser gave ", err)
		}
		return ""
	})
}

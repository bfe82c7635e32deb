package stack

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// addLabelProvider has the server load testdata/label.c, as no package of
// PostgreSQL has a label provider. It is compiled once for each version.
func (pg *Postgres) addLabelProvider(ctx context.Context) error {
	once, _ := pg.stack.labelProviders.LoadOrStore(pg.Prefix, sync.OnceValues(func() ([]byte, error) {
		library, include := pg.dir+"-label.so", filepath.Join(string(pg.Prefix), "include")
		cc := exec.CommandContext(context.WithoutCancel(ctx), "cc", "-shared", "-fPIC",
			"-I", include+"/server", "-I", include, "-idirafter", ".", "-o", library, "label.c")
		cc.Dir = filepath.Join(pg.stack.Root, "cluster", "stack", "testdata")
		if out, err := cc.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("cannot compile the label provider: %w\n%s", err, out)
		}
		return os.ReadFile(library)
	}))
	library, err := once.(func() ([]byte, error))()
	if err != nil {
		return err
	}
	pg.settings = append(pg.settings, "shared_preload_libraries=$PGDATA/label.so")
	return pg.write(filepath.Join("data", "label.so"), library)
}

package stack

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// preload has the server load libraries, named after their C files in testdata.
func (pg *Postgres) preload(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	var paths []string
	for _, name := range names {
		library, err := pg.compile(ctx, name)
		if err != nil {
			return err
		}
		if err := pg.write(filepath.Join("data", name+".so"), library); err != nil {
			return err
		}
		paths = append(paths, "$PGDATA/"+name+".so")
	}
	pg.settings = append(pg.settings, "shared_preload_libraries="+strings.Join(paths, ","))
	return nil
}

// compile builds a library once for each version.
func (pg *Postgres) compile(ctx context.Context, name string) ([]byte, error) {
	once, _ := pg.stack.libraries.LoadOrStore(variant{pg.Prefix, name}, sync.OnceValues(func() ([]byte, error) {
		library, include := pg.dir+"-"+name+".so", filepath.Join(string(pg.Prefix), "include")
		cc := exec.CommandContext(context.WithoutCancel(ctx), "cc", "-shared", "-fPIC", "-D_GNU_SOURCE",
			"-I", include+"/server", "-I", include, "-idirafter", ".", "-o", library, name+".c")
		cc.Dir = filepath.Join(pg.stack.Root, "cluster", "stack", "testdata")
		if out, err := cc.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("cannot compile %s.c: %w\n%s", name, err, out)
		}
		return os.ReadFile(library)
	}))
	return once.(func() ([]byte, error))()
}

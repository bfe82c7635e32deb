package stack

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
)

// A variant tells apart things that are made once for each version.
type variant struct {
	prefix tools.Prefix
	name   string
}

// copyAs copies a server that is made once for each version and service. All
// its copies share their password.
func (pg *Postgres) copyAs(ctx context.Context, systemID uint64) error {
	original := *pg
	original.dir += "-original"
	once, _ := pg.stack.originals.LoadOrStore(variant{pg.Prefix, string(pg.Imitates)}, sync.OnceValues(func() (*Postgres, error) {
		ctx := context.WithoutCancel(ctx)
		err := original.initialise(ctx)
		if err == nil && original.Imitates != "" {
			err = original.prepare(ctx)
		}
		return &original, err
	}))
	from, err := once.(func() (*Postgres, error))()
	if err != nil {
		return err
	}
	pg.Password = from.Password
	// Unlike os.CopyFS, it keeps the owner.
	if out, err := exec.CommandContext(ctx, "cp", "-a", from.dir, pg.dir).CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return setSystemID(filepath.Join(pg.dir, "data"), binary.NativeEndian.AppendUint64(nil, systemID))
}

// setSystemID rewrites both places that hold the identifier, as no program of PostgreSQL's does.
func setSystemID(data string, id []byte) error {
	path := filepath.Join(data, "global", "pg_control")
	control, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	sum := func(end int) uint32 { return crc32.Checksum(control[:end], crc32.MakeTable(crc32.Castagnoli)) }
	// The checksum follows the fields, whose length depends on the version.
	for end := len(id); end+4 <= len(control); end += 4 {
		if binary.NativeEndian.Uint32(control[end:]) == sum(end) {
			copy(control, id)
			binary.NativeEndian.PutUint32(control[end:], sum(end))
			return errors.Join(writeAt(path, control, 0), setInWAL(data, id))
		}
	}
	return fmt.Errorf("%s has no checksum", path)
}

func setInWAL(data string, id []byte) error {
	const inFirstPageHeader = 24
	segments, err := fs.Glob(os.DirFS(data), "pg_wal/0*")
	for _, segment := range segments {
		err = errors.Join(err, writeAt(filepath.Join(data, segment), id, inFirstPageHeader))
	}
	return err
}

func writeAt(path string, data []byte, offset int64) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(data, offset)
	return errors.Join(err, f.Close())
}

package stack

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// copyAs copies a server that is initialised once, and never started. All
// copies of a version share their password.
func (pg *Postgres) copyAs(ctx context.Context, systemID uint64) error {
	original := *pg
	original.dir += "-original"
	once, _ := pg.stack.originals.LoadOrStore(pg.Prefix, sync.OnceValues(func() (*Postgres, error) {
		return &original, original.initialise(context.WithoutCancel(ctx))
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
			const inFirstPageHeader = 24
			return errors.Join(writeAt(path, control, 0), writeAt(filepath.Join(data, "pg_wal", "000000010000000000000001"), id, inFirstPageHeader))
		}
	}
	return fmt.Errorf("%s has no checksum", path)
}

func writeAt(path string, data []byte, offset int64) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(data, offset)
	return errors.Join(err, f.Close())
}

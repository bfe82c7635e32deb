package selection

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Files returns the path itself, or the manifests in it if it is a folder, as kubectl picks them.
func Files(path string, recursive bool) (files []string, err error) {
	if info, err := os.Stat(path); path == "-" || err == nil && !info.IsDir() {
		return []string{path}, nil
	} else if err != nil {
		return nil, err
	}
	// Unlike filepath.WalkDir, this enters a folder that is named through a link.
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && !recursive:
			return fs.SkipDir
		case !entry.IsDir() && slices.Contains([]string{".json", ".yaml", ".yml"}, strings.ToLower(filepath.Ext(name))):
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	return files, err
}

package lua

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/gobwas/glob"
)

// TopFolder is Argo CD's name for the folder that holds all scripts.
const TopFolder = "resource_customizations"

// FromFS reads Argo CD's layout from the top folder or its parent. Unlike in
// Argo CD, wildcard folders may hold actions. A script that cannot be read or
// compiled fails only its own runs.
func FromFS(fsys fs.FS) (*Scripts, error) {
	top := "."
	if info, err := fs.Stat(fsys, TopFolder); err == nil && info.IsDir() {
		top = TopFolder
	}
	groups, err := subfolders(fsys, top)
	if err != nil {
		return nil, err
	}
	folders := map[string]fs.FS{}
	for _, group := range groups {
		kinds, err := subfolders(fsys, path.Join(top, group))
		if err != nil {
			return nil, err
		}
		// A folder at the first level may itself be a kind of the core group.
		for _, kind := range append(kinds, "") {
			key := path.Join(group, kind)
			if folders[key], err = fs.Sub(fsys, path.Join(top, key)); err != nil {
				return nil, fmt.Errorf("cannot open folder %s: %w", key, err)
			}
		}
	}
	return FromFolders(folders)
}

// FromFolders is FromFS for kinds' folders that have no common top. The keys
// are the paths they would have below one: GROUP/Kind, or Kind.
func FromFolders(folders map[string]fs.FS) (*Scripts, error) {
	s := &Scripts{exact: map[string]entry{}}
	// Argo CD tries wildcards in the byte order of their paths.
	for _, key := range slices.Sorted(maps.Keys(folders)) {
		actions, err := readActions(folders[key])
		if err != nil {
			return nil, fmt.Errorf("cannot read the actions of %s: %w", key, err)
		}
		e := entry{health: readScript(folders[key], "health.lua"), actions: actions}
		switch {
		case e.health == nil && !e.actions.present:
		case strings.Contains(key, "_"):
			pattern, err := glob.Compile(strings.ReplaceAll(glob.QuoteMeta(key), "_", "*"), '/')
			if err != nil {
				return nil, fmt.Errorf("cannot use folder %s as a pattern: %w", key, err)
			}
			s.wildcards = append(s.wildcards, wildcard{entry: e, pattern: pattern})
		default:
			s.exact[key] = e
		}
	}
	return s, nil
}

func readActions(folder fs.FS) (actionSet, error) {
	names, err := subfolders(folder, "actions")
	if errors.Is(err, fs.ErrNotExist) {
		return actionSet{}, nil
	}
	if err != nil {
		return actionSet{}, err
	}
	set := actionSet{discovery: readScript(folder, "actions/discovery.lua"), byName: map[string]*script{}}
	for _, name := range names {
		if s := readScript(folder, path.Join("actions", name, "action.lua")); s != nil {
			set.byName[name] = s
		}
	}
	set.present = set.discovery != nil || len(set.byName) > 0
	return set, nil
}

func readScript(folder fs.FS, name string) *script {
	file, err := folder.Open(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return &script{err: fmt.Errorf("cannot read script: %w", err)}
	}
	defer file.Close()
	return scriptFrom(file)
}

func subfolders(fsys fs.FS, dir string) ([]string, error) {
	entries, err := fs.ReadDir(fsys, dir)
	if err != nil {
		return nil, fmt.Errorf("cannot list scripts: %w", err)
	}
	var names []string
	for _, e := range entries {
		// Stat follows links, which the entry does not.
		info, err := fs.Stat(fsys, path.Join(dir, e.Name()))
		if err == nil && info.IsDir() && !strings.HasPrefix(e.Name(), ".") {
			names = append(names, e.Name())
		}
	}
	return names, nil
}

package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// build compiles a main package into bin/test, where all test packages look.
// They take turns, so the first one links it and Go finds it up to date for the rest.
func build(ctx context.Context, pkg string, race bool) (string, error) {
	binary := filepath.Join(Local.Root, "bin", "test", filepath.Base(pkg))
	// Without symbols it links in half the time, and panics still name their lines.
	cmd := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-ldflags=-s -w")
	if race {
		binary += "-race"
		cmd.Args, cmd.Env = append(cmd.Args, "-race", "-gcflags=all=-dwarf=false -l"), append(os.Environ(), "CGO_ENABLED=1")
	}
	cmd.Args, cmd.Dir = append(cmd.Args, "-o", binary, pkg), Local.Root

	if err := os.MkdirAll(filepath.Dir(binary), 0o755); err != nil {
		return "", err
	}
	lock, err := os.Create(binary + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", fmt.Errorf("cannot lock %s: %w", lock.Name(), err)
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot build %s: %w\n%s", pkg, err, out)
	}
	return binary, nil
}

// wantsRace reports whether the running package is among these folders of cluster/test.
func wantsRace(folders string) (race bool, err error) {
	here, err := os.Getwd()
	if err != nil {
		return false, err
	}
	for folder := range strings.SplitSeq(folders, ",") {
		path := filepath.Join(Local.Root, "cluster", "test", folder)
		// A typo must not turn the detector off.
		if _, err := os.Stat(path); err != nil {
			return false, fmt.Errorf("RACE_FEATURES: %w", err)
		}
		race = race || filepath.Base(here) == folder
	}
	return race, nil
}

// raceLog starts the name of each file in which a provider reports its races.
func raceLog() string { return filepath.Join(Local.Dir, "race") }

// raceReports gathers the races of all providers that ran, killed ones included.
func raceReports() error {
	paths, err := filepath.Glob(raceLog() + ".*")
	for _, path := range paths {
		report, readErr := os.ReadFile(path)
		err = errors.Join(err, readErr, fmt.Errorf("the provider has a data race:\n%s", report))
	}
	return err
}

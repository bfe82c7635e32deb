package compat

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

const checkout = "../.."

// today builds the checkout's programs, once.
var today func() (Build, error)

func TestMain(m *testing.M) {
	folder, err := os.MkdirTemp("", "xpg-compat")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(folder)
	today = sync.OnceValues(func() (Build, error) {
		b := Build{Source: checkout}
		err := b.Compile(context.Background(), folder)
		return b, err
	})
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func forEachRelease(t *testing.T, test func(*testing.T, Release)) {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join("testdata", "*", crdsFile))
	if len(files) == 0 {
		t.Fatal("no release is recorded")
	}
	for _, file := range files {
		folder := filepath.Dir(file)
		t.Run(filepath.Base(folder), func(t *testing.T) { test(t, Release(folder)) })
	}
}

func recorded(t *testing.T, r Release, file string) string {
	t.Helper()
	text, err := r.Read(file)
	must(t, err)
	return text
}

// wantBreak checks that one of the breaks holds the text or, for "", that there are none.
func wantBreak(t *testing.T, found []string, text string) {
	t.Helper()
	if text == "" && len(found) > 0 {
		t.Errorf("this is no break, but gave:\n%s", strings.Join(found, "\n"))
	}
	if text != "" && !slices.ContainsFunc(found, func(s string) bool { return strings.Contains(s, text) }) {
		t.Errorf("want a break with %q, got:\n%s", text, strings.Join(found, "\n"))
	}
}

package jq

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
)

func TestMain(m *testing.M) {
	ServeIfWorker()
	os.Exit(m.Run())
}

const document = `{"n": 9007199254740993, "s": "<é>"}`

func filtered(ctx context.Context, source string) string {
	f, err := Compile(source)
	if err != nil {
		return err.Error()
	}
	out, err := f.Run(ctx, []byte(document))
	if err != nil {
		return err.Error()
	}
	return string(out)
}

func TestWhatAFilterGives(t *testing.T) {
	t.Setenv("PGPASSWORD", "secret")
	for source, want := range map[string]string{
		"empty":             "null",
		".n":                "9007199254740993",
		".s":                `"<é>"`,
		"1, [2]":            "[1,[2]]",
		"$ENV":              "{}",
		"nothing":           "function not defined: nothing/0",
		`error("x" * 5000)`: "error: " + strings.Repeat("x", maxMessage-7),
	} {
		if got := filtered(t.Context(), source); got != want {
			t.Errorf("%s: got %s, want %s", source, got, want)
		}
	}
}

func TestAResultHasLimits(t *testing.T) {
	for source, want := range map[string]string{
		"range(10001)":                       "more than 10000 values",
		`"x" * 8000000`:                      `"xxx`,
		`"x" * 9000000`:                      "limit of 8 MiB",
		`"\u0001" * 2000000`:                 "limit of 8 MiB",
		`"x" * 5000000 | ., .`:               "limit of 8 MiB",
		"reduce range(60) as $_ (1; [., .])": "limit of 8 MiB",
		"reduce range(1000) as $_ (1; [.])":  "[[[",
		"reduce range(1001) as $_ (1; [.])":  "limit of 1000 levels",
	} {
		// Its clock stands still, so a busy machine does not reach the time limit.
		synctest.Test(t, func(t *testing.T) {
			r := new(evaluator).answer(request{Source: source, Document: []byte(document)})
			got := fmt.Sprintf("%.100s", r.Result)
			if r.Error != nil {
				got = *r.Error
			}
			if !strings.Contains(got, want) {
				t.Errorf("%s: got %s, want %s", source, got, want)
			}
		})
	}
}

// Each runs under the sandbox's memory cap. Which limit it meets first depends on the machine.
func TestNoFilterEndsTheProgram(t *testing.T) {
	const shared = "reduce range(60) as $_ (1; [., .])"
	refusal := regexp.MustCompile(`time limit of 1s|memory: the limit is 160 MiB|overflow: the limit is 16 MiB|too (large|long)`)
	for name, source := range map[string]string{
		"Loops":          "until(false; .)",
		"Doubles":        ".s | until(false; . + .)",
		"DoublesAList":   "[1] | until(false; . + .)",
		"Recurses":       "def f: 1 + f; f",
		"NestedSource":   strings.Repeat("[", 1e6) + strings.Repeat("]", 1e6),
		"ChainedSource":  strings.Repeat(".|", 1e5) + ".",
		"NestedValue":    "reduce range(3e5) as $_ (1; [.]) | tojson",
		"Repeats":        `"x" * 1e9`,
		"RepeatsMore":    `"x" * 1e10`,
		"Collects":       "[range(1e10)]",
		"Indexes":        "null | .[1e8] = 1",
		"IndexesFurther": "null | .[1e9] = 1",
		"Matches":        `"a" * 1e7 | test("(a?){1000}b")`,
		"PrintsShared":   shared + " | tojson",
		"RaisesShared":   shared + " | error",
		"FlattensShared": shared + " | flatten",
		"ComparesShared": shared + " | . == .",
	} {
		if got := filtered(t.Context(), source); !refusal.MatchString(got) {
			t.Errorf("%s: got %.200s", name, got)
		}
		if got := filtered(t.Context(), ".n"); got != "9007199254740993" {
			t.Fatalf("after %s, a good filter got %s", name, got)
		}
	}
}

func TestOneRunawayFilterDoesNotHoldUpOthers(t *testing.T) {
	runaway, err := Compile("until(false; .)")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	const runs = 100
	started, finished := make(chan struct{}, runs), make(chan struct{}, runs)
	var all sync.WaitGroup
	for range runs {
		all.Go(func() {
			started <- struct{}{}
			_, _ = runaway.Run(ctx, []byte(document))
			finished <- struct{}{}
		})
	}
	for range runs {
		<-started
	}
	if got := filtered(ctx, "1"); got != "1" || len(finished) > runs/4 {
		t.Errorf("a good filter gave %s after %d runs of a bad one", got, len(finished))
	}
	cancel()
	all.Wait()
}

// BenchmarkAnOrdinaryFilter shows what the sandbox adds, on an object of 5 KB.
func BenchmarkAnOrdinaryFilter(b *testing.B) {
	const source = "{name: .metadata.name, n: (.items | length)}"
	object := []byte(`{"metadata":{"name":"a"},"items":[` + strings.Repeat(`{"type":"Ready","status":"True","reason":"Available"},`, 90) + `{}]}`)
	b.Run("Sandbox", func(b *testing.B) {
		f, err := Compile(source)
		for err == nil && b.Loop() {
			_, err = f.Run(b.Context(), object)
		}
		if err != nil {
			b.Fatal(err)
		}
	})
	b.Run("Bare", func(b *testing.B) {
		var e evaluator
		for b.Loop() {
			if r := e.answer(request{Source: source, Document: object}); r.Error != nil {
				b.Fatal(*r.Error)
			}
		}
	})
}

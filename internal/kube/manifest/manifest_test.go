package manifest

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

const (
	yamlA = "apiVersion: v1\nkind: A\nsize: 1\ntext: |\n  a\n  ---\n  😀\n"
	yamlB = "apiVersion: v1\nkind: B\n"
	jsonA = `{"apiVersion": "v1", "kind": "A", "size": 1.0, "text": "a\n---\n\ud83d\ude00\n"}`
	jsonB = "{\n\t\"apiVersion\": \"v1\",\n\t\"kind\": \"B\"\n}"
	clean = yamlA + "---\n" + yamlB
)

func decode(t *testing.T, text string) []map[string]any {
	t.Helper()
	objs, err := Decode(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	var all []map[string]any
	for _, obj := range objs {
		all = append(all, obj.Object)
	}
	return all
}

func TestUntidyFilesReadLikeCleanOnes(t *testing.T) {
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf)
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	want := []map[string]any{
		{"apiVersion": "v1", "kind": "A", "size": int64(1), "text": "a\n---\n😀\n"},
		{"apiVersion": "v1", "kind": "B"},
	}
	for name, text := range map[string]string{
		"Clean":          clean,
		"CRLF":           crlf,
		"BOM":            "\uFEFF" + clean,
		"JoinedBOMs":     "\uFEFF" + yamlA + "\uFEFF---\n" + yamlB,
		"UTF16LE":        utf16(unicode.LittleEndian),
		"UTF16BE":        utf16(unicode.BigEndian),
		"Comments":       "# one\n---\n# two\n--- # three\n" + clean + "---\n# four\n---",
		"EndMarkers":     "%YAML 1.1\n---\n" + yamlA + "...\n" + yamlB + "...\n",
		"ContentOnStart": yamlA + "--- {apiVersion: v1, kind: B}\n--- null",
		"DuplicateKey":   "size: 2\n" + clean,
		"JSONStream":     "\uFEFF" + jsonA + "\r\n" + jsonB,
		"JSONDocuments":  jsonA + "\n---\n" + jsonB,
		"List":           `{"kind": "List", "items": [` + jsonA + `, {"kind": "List", "items": [` + jsonB + `]}]}`,
		"TypedList":      yamlA + "---\n{apiVersion: v1, kind: BList, items: [{}]}\n---\nkind: List",
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(want, decode(t, text)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestScalarsReadAsKubernetesReadsThem(t *testing.T) {
	got := decode(t, "kind: AllowList\nv: [9007199254740993, 1e3, 0.5, 2031-03-09T17:45:06Z, 2031-03-09, yes, '1', 010, ~]")
	want := []any{int64(9007199254740993), int64(1000), 0.5, "2031-03-09T17:45:06Z", "2031-03-09", true, "1", int64(8), nil}
	if diff := cmp.Diff(want, got[0]["v"]); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestErrorsSayWhere(t *testing.T) {
	for text, want := range map[string]string{
		yamlB + "---\na: [":         "document 2: yaml",
		"- kind: A":                 "document 1: not a Kubernetes object",
		"name: a":                   "it has no kind",
		"{kind: List, items: [{}]}": "item 1",
	} {
		if _, err := Decode(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

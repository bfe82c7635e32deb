package imports

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

func run(t *testing.T, input string) string {
	t.Helper()
	streams, in, out, _ := genericiooptions.NewTestIOStreams()
	in.WriteString(input)
	cmd := NewCommand(nil, streams)
	cmd.SetArgs([]string{})
	if err := cmd.Execute(); err != nil {
		t.Fatalf("%v, for %q", err, input)
	}
	return out.String()
}

func TestEachInputIsToldByItsContentHoweverItWasSaved(t *testing.T) {
	const role = `{"apiVersion": "postgresql.sql.crossplane.io/v1alpha1", "kind": "Role", "metadata": {"name": "a", "annotations": {"crossplane.io/external-name": "é日本"}}}`
	for name, clean := range map[string]string{
		"Shown": `{"format_version": "1.0", "values": {"root_module": {"resources": [
{"address": "a", "type": "postgresql_role", "values": {"name": "é日本"}}]}}}`,
		"Raw": `{"version": 4, "resources": [
{"type": "postgresql_role", "name": "a", "instances": [{"attributes": {"name": "é日本"}}]},
			{"type": "kubernetes_manifest", "name": "b", "instances": [{"attributes": {"manifest": ` + role + `}}]}]}`,
		"JSON": role + "\n",
		"List": `{"apiVersion": "v1", "kind": "List", "items": [` + role + "\n]}",
		"YAML": "# Ours.\n---\nkind: Role\napiVersion: postgresql.sql.m.crossplane.io/v1alpha1\nmetadata:\n  name: a\n  annotations:\n    crossplane.io/external-name: é日本\n",
		"Flow": strings.ReplaceAll(role, `"`, "") + "\n",
	} {
		t.Run(name, func(t *testing.T) {
			want, crlf := run(t, clean), strings.ReplaceAll(clean, "\n", "\r\n")
			if !strings.Contains(want, "name: é日本") {
				t.Fatalf("got %s", want)
			}
			saved := []string{crlf, "\ufeff" + clean}
			for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
				text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf)
				if err != nil {
					t.Fatal(err)
				}
				saved = append(saved, text)
			}
			for _, input := range saved {
				if got := run(t, input); got != want {
					t.Errorf("%q gives\n%s\nwant\n%s", input, got, want)
				}
			}
		})
	}
}

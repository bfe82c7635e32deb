package generate

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

var (
	word    = &kind.Format{MaxBytes: 63, Pattern: regexp.MustCompile(`^[a-z_][a-z0-9_]*(\.[a-z_][a-z0-9_]*)?$`), Must: "be a word"}
	aPerson = &kind.Target{Kind: "Person", NameField: "name"}

	// person is a Terraform resource with an added list of objects.
	person = &kind.Kind{Name: "Person", Plural: "people", Resource: "postgresql_role", NameField: "name", Doc: "A person.", Fields: []kind.Field{
		{Name: "name", Doc: "Their name."},
		{Name: "pets", Type: kind.Objects, Doc: "Their pets.", Fields: []kind.Field{
			{Name: "species", Type: kind.String, Is: kind.Required, Doc: "What it is."},
		}},
	}}

	// club has no Terraform resource, and a list that is called like the other kind.
	club = &kind.Kind{Name: "Club", Plural: "clubs", Doc: "A club.", Fields: []kind.Field{
		{Name: "town", Type: kind.String, Is: kind.Key | kind.Required, Format: word, Doc: "Where it meets."},
		{Name: "topics", Type: kind.List, Format: word, Doc: "What it is about."},
		{Name: "person", Type: kind.Objects, Doc: "Its members.", Fields: []kind.Field{
			{Name: "who", Type: kind.String, Is: kind.Required, Format: word, Ref: aPerson, Doc: "The member."},
			{Name: "guests", Type: kind.List, Format: word, Ref: aPerson, Doc: "Whom they bring."},
			{Name: "dues", Type: kind.Int, Doc: "What they pay."},
		}},
		{Name: "founders", Type: kind.Objects, Is: kind.Immutable, Doc: "Who began it.", Fields: []kind.Field{
			{Name: "who", Type: kind.String, Is: kind.Immutable, Format: word, Ref: aPerson, Doc: "The founder."},
			{Name: "title", Type: kind.String, Is: kind.Immutable, Format: word, Doc: "Their title."},
			{Name: "retired", Type: kind.Bool, Doc: "Whether they have left."},
		}},
		{Name: "absent", Type: kind.Objects, Is: kind.Status, Doc: "Who stayed away.", Fields: []kind.Field{
			{Name: "who", Type: kind.String, Doc: "The member."},
		}},
	}}
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func read(path string) string { return string(must(os.ReadFile(path))) }

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

// enterEmptyModule moves to a folder that has only what the pipeline reads.
func enterEmptyModule(t *testing.T) {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(filepath.Join(dir, "generate", "templates"), os.DirFS("templates")); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"go.mod", "go.sum"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(read(filepath.Join("..", name))), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", os.Getenv("PATH")) // The pipeline adds to it.
	t.Chdir(dir)
}

func TestKindsWithFieldsOfOurOwn(t *testing.T) {
	s := must(stack.StartBare(t.Context(), io.Discard))
	t.Cleanup(func() { _ = s.Stop() })
	schema := read(filepath.Join("..", SchemaFile))
	enterEmptyModule(t)
	if err := writeKinds(t.Context(), []*kind.Kind{club, person}, []byte(schema)); err != nil {
		t.Fatal(err)
	}

	t.Run("Code", func(t *testing.T) {
		if _, err := output(t.Context(), "go", "build", "./apis/..."); err != nil {
			t.Fatal(err)
		}
		for _, scope := range []string{"cluster", "namespaced"} {
			types := "apis/" + scope + "/postgresql/v1alpha1/"
			wantAll(t, read(types+"zz_club_types.go"), "Person []ClubPersonParameters", `tf:"topics"`)
			wantAll(t, read(types+"zz_person_types.go"), "type PersonParameters struct", "Pets []PersonPetsParameters")
			wantAll(t, read(types+"zz_generated.resolvers.go"), "ForProvider.Person[i3].WhoRef", "ForProvider.Person[i3].GuestsRefs")
			wantAll(t, read("internal/controller/"+scope+"/postgresql/club/zz_controller.go"), "config.Club")
		}
	})
	t.Run("Reference", func(t *testing.T) {
		b := &strings.Builder{}
		if err := kindSection(b, club); err != nil {
			t.Fatal(err)
		}
		wantAll(t, b.String(),
			"| `topics` | list of strings |  | What it is about. |",
			"| `person` | list of objects |  | Its members. |",
			"| `person[].who` | string | required, `whoRef`, `whoSelector` | The member. |",
			"| `person[].guests` | list of strings | `guestsRefs`, `guestsSelector` | Whom they bring. |",
			"| `absent` | list of objects | status only | Who stayed away. |",
			"| `absent[].who` | string |  | The member. |")
	})
	t.Run("Admission", func(t *testing.T) {
		must(envtest.InstallCRDs(s.Config, envtest.CRDInstallOptions{Paths: []string{crdFolder}, ErrorIfPathMissing: true, MaxTime: time.Minute}))
		testAdmission(t, must(client.New(s.Config, client.Options{FieldValidation: "Strict"})))
	})
}

func testAdmission(t *testing.T, c client.Client) {
	const founded = "town: a, founders: [{who: b}, {whoRef: {name: c}, title: d}]"
	for name, tc := range map[string]struct{ kind, first, then, refusal string }{
		"Whole":              {kind: "Club", first: "town: a, topics: [b], person: [{who: c, guests: [d], dues: 1}, {whoRef: {name: e}}]"},
		"NoTown":             {kind: "Club", first: "topics: [b]", refusal: "town is required"},
		"BadListItem":        {kind: "Club", first: "town: a, topics: [B]", refusal: "must be a word"},
		"BadTextInObject":    {kind: "Club", first: "town: a, person: [{who: B}]", refusal: "must be a word"},
		"BadListInObject":    {kind: "Club", first: "town: a, person: [{who: b, guests: [C]}]", refusal: "must be a word"},
		"IncompleteObject":   {kind: "Club", first: "town: a, person: [{dues: 1}]", refusal: "who is required, or a reference"},
		"StatusInSpec":       {kind: "Club", first: "town: a, absent: [{who: b}]", refusal: "unknown field"},
		"MutableInFrozen":    {kind: "Club", first: founded, then: "town: a, founders: [{who: b, retired: true}, {whoRef: {name: c}, title: d}]"},
		"ReferenceFillsIn":   {kind: "Club", first: founded, then: "town: a, founders: [{who: b}, {who: c, whoRef: {name: c}, title: d}]"},
		"FrozenNameChanged":  {kind: "Club", first: founded, then: "town: a, founders: [{who: x}, {whoRef: {name: c}, title: d}]", refusal: "is immutable"},
		"FrozenTitleDropped": {kind: "Club", first: founded, then: "town: a, founders: [{who: b}, {whoRef: {name: c}}]", refusal: "is immutable"},
		"AddedToTerraform":   {kind: "Person", first: "pets: [{species: cat}]"},
		"AddedButIncomplete": {kind: "Person", first: "pets: [{}]", refusal: "species is required"},
	} {
		t.Run(name, func(t *testing.T) {
			u := &unstructured.Unstructured{}
			u.SetAPIVersion(ClusterGroup + "/v1alpha1")
			u.SetKind(tc.kind)
			u.SetName(strings.ToLower(name))
			set := func(fields string) {
				var spec map[string]any
				if err := yaml.Unmarshal([]byte("forProvider: {"+fields+"}"), &spec); err != nil {
					t.Fatal(err)
				}
				u.Object["spec"] = spec
			}
			set(tc.first)
			err := c.Create(t.Context(), u)
			if err == nil && tc.then != "" {
				set(tc.then)
				err = c.Update(t.Context(), u)
			}
			if (err == nil) != (tc.refusal == "") || err != nil && !strings.Contains(err.Error(), tc.refusal) {
				t.Errorf("got %v, want the refusal %q", err, tc.refusal)
			}
		})
	}
}

func TestMistakesInAKindAreNamed(t *testing.T) {
	schema := []byte(read(filepath.Join("..", SchemaFile)))
	objects := func(inner kind.Field) kind.Field {
		return kind.Field{Name: "a", Type: kind.Objects, Fields: []kind.Field{inner}}
	}
	text := kind.Field{Name: "c", Type: kind.String}
	for want, f := range map[string]kind.Field{
		"field a needs a Type":                  {Name: "a"},
		"in a: field b needs a Type":            objects(kind.Field{Name: "b"}),
		"field empty needs Fields":              {Name: "empty", Type: kind.Objects},
		"field list needs Fields if, and only":  {Name: "list", Type: kind.List, Fields: []kind.Field{text}},
		"field a is in a list's items":          objects(objects(text)),
		"field password is in a list's items":   objects(kind.Field{Name: "password", Type: kind.String, Is: kind.Secret}),
		"field a must be Immutable, as a field": objects(kind.Field{Name: "b", Type: kind.String, Is: kind.Immutable}),
	} {
		_, err := providerOf([]*kind.Kind{{Name: "Club", Fields: []kind.Field{f}}}, schema, NamespacedGroup)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

package objecttest

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/xpg-project/provider-postgresql/internal/connector/converge"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// A Resource is a spec, and what its earlier passes have left. It adopts an
// object that exists, and knows of other resources only by Beside. Nothing happens to it between calls.
type Resource struct {
	Kind *kind.Kind
	// Spec is forProvider, under Terraform's names. It holds the value of a Secret field too.
	Spec kind.Values
	// Got is the object as the last successful pass left it.
	Got kind.Values

	f       *Fixture
	created bool
	// claimed are the specs whose effects may be on the server, and applied the last one that succeeded.
	claimed []kind.Values
	applied kind.Values
	seen    kind.Values
	// cutoff is what a claim would keep of an operation that did not finish.
	cutoff time.Time
	// before, if set, is told of each step as it starts.
	before func(object.Step)
	others []*Resource
}

// Resource describes an object that is called name, unless the fields say otherwise.
func (f *Fixture) Resource(kindName, name, fields string) *Resource {
	f.Helper()
	k, err := findKind(kindName)
	f.Must(err)
	r := &Resource{Kind: k, Spec: kind.Values{}, f: f}
	if k.NameField != "" {
		r.Spec[k.NameField] = kind.Encode(name)
	}
	return r.Edit(fields)
}

// Apply makes a resource, and demands that its first pass succeeds.
func (f *Fixture) Apply(kindName, name, fields string) *Resource {
	f.Helper()
	return f.Resource(kindName, name, fields).Ready()
}

// Parse reads fields of forProvider in YAML's flow style, like "login: true, roles: [a]".
// A Secret field takes its value in place of a reference, like "password: x".
func (r *Resource) Parse(fields string) kind.Values {
	r.f.Helper()
	raw, err := yaml.YAMLToJSON([]byte("{" + fields + "}"))
	r.f.Must(err)
	var given kind.Values
	r.f.Must(json.Unmarshal(raw, &given))
	v := kind.Values{}
	for name, value := range given {
		i := slices.IndexFunc(r.Kind.Fields, func(f kind.Field) bool { return kind.JSONName(f.Name) == name })
		if i < 0 {
			r.f.Fatalf("%s has no field %s", r.Kind.Name, name)
		}
		v[r.Kind.Fields[i].Name] = value
	}
	return v
}

// Edit replaces whole fields of the spec, and removes those that are null.
func (r *Resource) Edit(fields string) *Resource {
	r.f.Helper()
	maps.Copy(r.Spec, r.Parse(fields))
	maps.DeleteFunc(r.Spec, func(_ string, value json.RawMessage) bool { return kind.Unset(value) })
	return r
}

// With is a copy of the resource in which one field has another value, or none.
func (r *Resource) With(field string, value json.RawMessage) *Resource {
	other := *r
	other.Spec = maps.Clone(r.Spec)
	if other.Spec[field] = value; value == nil {
		delete(other.Spec, field)
	}
	return &other
}

// In is the same resource, for a subtest.
func (r *Resource) In(t *testing.T) *Resource {
	sub := *r
	sub.f = r.f.In(t)
	return &sub
}

// T is the test that the resource reports to.
func (r *Resource) T() *testing.T { return r.f.T }

// Ready runs a pass that must succeed.
func (r *Resource) Ready() *Resource {
	r.f.Helper()
	if err := r.pass(r.f.Context()); err != nil {
		r.f.Fatalf("%s %s: %s: %v", r.Kind.Name, kind.Encode(r.Spec), fault.ReasonOf(err), err)
	}
	return r
}

// Failing runs a pass that must fail with a reason, and a message with all the words.
func (r *Resource) Failing(reason fault.Reason, words ...string) *Resource {
	r.f.Helper()
	r.wantError(r.pass(r.f.Context()), reason, words)
	return r
}

// Delete removes what the resource has made.
func (r *Resource) Delete() {
	r.f.Helper()
	r.f.Must(r.destroy(r.f.Context()))
}

// DeleteFailing is Failing for a deletion.
func (r *Resource) DeleteFailing(reason fault.Reason, words ...string) {
	r.f.Helper()
	r.wantError(r.destroy(r.f.Context()), reason, words)
}

func (r *Resource) wantError(err error, reason fault.Reason, words []string) {
	r.f.Helper()
	if err == nil || fault.ReasonOf(err) != reason || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(err.Error(), w) }) {
		r.f.Fatalf("%s %s\n got: %s: %v\nwant: %s with %q", r.Kind.Name, kind.Encode(r.Spec), fault.ReasonOf(err), err, reason, words)
	}
	if field, ok := r.Kind.SecretField(); ok && r.Spec[field.Name] != nil && strings.Contains(err.Error(), kind.Text(r.Spec, field.Name)) {
		r.f.Fatalf("the error gives the secret away: %v", err)
	}
}

// Look reads the object, and changes nothing.
func (r *Resource) Look() converge.View {
	r.f.Helper()
	t, err := r.task()
	r.f.Must(err)
	v, err := r.f.engine.Look(r.f.Context(), t)
	r.f.Must(err)
	return v
}

// Reports checks the JSON of a field that the last pass gave for the status.
func (r *Resource) Reports(field, want string) {
	r.f.Helper()
	if got := string(r.Got[field]); got != want {
		r.f.Fatalf("%s is %s, want %s", field, got, want)
	}
}

// Settled checks that each object is as its spec wants it, and that a pass writes nothing.
func (f *Fixture) Settled(resources ...*Resource) {
	f.Helper()
	check := f.Unwritten()
	for _, r := range resources {
		if v := r.Look(); !v.Settled() {
			f.Fatalf("%s %s is not settled: %v differ in %s", r.Kind.Name, kind.Encode(r.Spec), v.Changes.Fields(), kind.Encode(v.Got))
		}
		r.Ready()
	}
	check()
}

// DeleteAll deletes resources in order.
func (f *Fixture) DeleteAll(resources ...*Resource) {
	f.Helper()
	for _, r := range resources {
		r.Delete()
	}
}

func (r *Resource) login() (converge.Task, error) {
	t := converge.Task{
		Kind: r.Kind, Server: converge.Server{Source: source, Settings: r.f.Admin}, Tenant: r.f.tenant,
		Created: r.created, Updates: true, Watched: !r.f.reads, Claimed: r.othersClaim, Declared: r.othersClaim, Givers: r.givers, Seen: r.seen,
		Clock: object.Clock{Now: time.Now().Add(r.f.ahead), Cutoff: r.cutoff}, Before: r.before,
	}
	err := r.f.Use(func(s *postgres.Session) error {
		t.Server.Info = s.Info
		return nil
	})
	return t, err
}

func (r *Resource) task() (converge.Task, error) {
	t, err := r.login()
	if err != nil {
		return t, err
	}
	spec := maps.Clone(r.Spec)
	if field, ok := r.Kind.SecretField(); ok && spec[field.Name] != nil {
		t.Secret = []byte(kind.Text(spec, field.Name))
		delete(spec, field.Name)
	}
	if reflect.DeepEqual(r.Spec, r.applied) {
		t.Applied = object.Recorded
	}
	if t.Spec, err = converge.NewSpec(r.Kind, spec, nil, r.f.Admin.Database, true); err != nil {
		return t, err
	}
	for _, record := range r.claimed {
		if reflect.DeepEqual(record, r.record(t.Spec.Want)) {
			continue
		}
		earlier, err := r.Kind.Validate(record)
		if err != nil {
			return t, err
		}
		t.Earlier = append(t.Earlier, earlier)
	}
	return t, r.f.Use(func(s *postgres.Session) error { return t.Confine(r.f.Context(), s) })
}

func (r *Resource) record(v kind.Values) kind.Values { return r.Kind.Pick(v, kind.Key|kind.Remembered) }

func (r *Resource) pass(ctx context.Context) error {
	t, err := r.task()
	if err != nil {
		return err
	}
	v, err := r.f.engine.Look(ctx, t)
	switch {
	case err != nil:
	case v.Blocked != nil:
		err = v.Blocked
	case !v.Settled() || r.Kind.Access && len(t.Earlier) > 0:
		v, err = r.write(ctx, t, v)
	}
	if err == nil {
		r.seen = t.Remember(v)
		r.Got, r.applied, r.claimed = v.Got, maps.Clone(r.Spec), []kind.Values{r.record(t.Spec.Want)}
	}
	return err
}

func (r *Resource) write(ctx context.Context, t converge.Task, v converge.View) (converge.View, error) {
	if v.Got == nil {
		r.created = true
		t.Created, t.Creating, t.Fresh = true, true, len(r.claimed) == 0 && !r.Kind.Access
	} else if err := r.f.engine.CheckInPlace(ctx, t, v); err != nil {
		return v, err
	}
	r.seen, t.Slow = t.Remember(v), v.Slow != ""
	r.claimed = append(slices.Clone(r.claimed), r.record(t.Spec.Want))
	if err := r.storeCutoff(&t); err != nil {
		return v, err
	}
	v, err := r.f.engine.Apply(ctx, t)
	if err == nil {
		r.cutoff = time.Time{}
	}
	if errors.Is(err, converge.ErrNothingMade) {
		r.claimed = nil
	}
	return v, err
}

func (r *Resource) destroy(ctx context.Context) error {
	t, err := r.login()
	if err != nil {
		return err
	}
	for _, record := range r.claimed {
		v := maps.Clone(record)
		for _, f := range r.Kind.Fields {
			if f.Has(kind.OnDelete) && r.Spec[f.Name] != nil {
				v[f.Name] = r.Spec[f.Name]
			}
		}
		if v, err = r.Kind.Validate(v); err != nil {
			return err
		}
		t.Earlier = append(t.Earlier, v)
	}
	if err := r.storeCutoff(&t); err != nil {
		return err
	}
	return r.f.engine.Destroy(ctx, t)
}

func (r *Resource) storeCutoff(t *converge.Task) error {
	cutoff, err := r.f.engine.Cutoff(r.f.Context(), *t)
	if cutoff.After(r.cutoff) {
		r.cutoff, t.Cutoff = cutoff, cutoff
	}
	return err
}

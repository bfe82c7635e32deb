package connector

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	xpresource "github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kube/requeue"
	"github.com/xpg-project/provider-postgresql/internal/kube/secrets"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// AnnotationWrittenFor names the resource that a connection Secret belongs to.
// An owner reference would not do: a restore changes its UID, and the garbage
// collector would take the only copy of a password whose role is left behind.
const AnnotationWrittenFor = "postgresql.crossplane.io/written-for"

func connectionSecret(mg Resource) (types.NamespacedName, bool) {
	switch m := mg.(type) {
	case xpresource.LocalConnectionSecretWriterTo:
		if ref := m.GetWriteConnectionSecretToReference(); ref != nil {
			return types.NamespacedName{Namespace: mg.GetNamespace(), Name: ref.Name}, true
		}
	case xpresource.ConnectionSecretWriterTo:
		if ref := m.GetWriteConnectionSecretToReference(); ref != nil {
			return types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}, true
		}
	}
	return types.NamespacedName{}, false
}

// claimedSecret returns the Secret that was last written for the resource, if any.
func (c *Connector) claimedSecret(ctx context.Context, w requeue.Waiter, mg Resource, claim Claim) (*corev1.Secret, error) {
	namespace, name, ok := strings.Cut(claim.Secret, "/")
	if !ok {
		return nil, nil
	}
	s, err := c.Secrets.Find(ctx, w, types.NamespacedName{Namespace: cmp.Or(mg.GetNamespace(), namespace), Name: name})
	if s == nil || s.Annotations[AnnotationWrittenFor] != claim.Holder {
		return nil, err
	}
	return s, nil
}

// ownSecrets returns the Secret that the spec names and, if the name has
// changed, the one before it. Either is nil if it does not exist.
func (e *external) ownSecrets(ctx context.Context, name types.NamespacedName) (current, former *corev1.Secret, err error) {
	if current, err = e.Secrets.Find(ctx, e.pass.Waiter(), name); err != nil {
		return nil, nil, err
	}
	if current != nil && current.Annotations[AnnotationWrittenFor] != e.claim.Holder {
		return nil, nil, fault.SecretNotOwned.Errorf("Secret %q exists and is not this resource's; change spec.writeConnectionSecretToRef, "+
			"or hand the Secret over with the annotation %s: %s", name, AnnotationWrittenFor, e.claim.Holder)
	}
	if e.claim.Secret != name.String() {
		former, err = e.claimedSecret(ctx, e.pass.Waiter(), e.mg, e.claim)
	}
	return current, former, err
}

func storedPassword(candidates ...*corev1.Secret) (password []byte, version string) {
	for _, s := range candidates {
		if s != nil && len(s.Data[postgres.PasswordKey]) > 0 {
			return s.Data[postgres.PasswordKey], secrets.Version(s)
		}
	}
	return nil, ""
}

// loadSecret finds the value that the kind's Secret field must have, if any.
func (e *external) loadSecret(ctx context.Context) (err error) {
	d := e.driver
	f, ok := e.Kind.SecretField()
	switch ref := d.spec.secret; {
	case !ok, slices.Contains(d.spec.initOnly, f.Name) && !d.creating:
	case ref != nil:
		name := types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}
		if d.secret, e.secretVersion, err = e.Secrets.Value(ctx, e.pass.Waiter(), name, ref.Key, f.JSONName()); err == nil {
			err = e.checkSecret(f)
		}
	case e.Kind.Login && d.origin == Created:
		err = e.loadGenerated(ctx)
	}
	d.applied = kind.NotRecorded
	if r := e.recorded(); r.generation == e.mg.GetGeneration() && (d.secret == nil || r.secret == e.secretVersion) {
		d.applied = kind.Recorded
	}
	return err
}

func (e *external) checkSecret(f kind.Field) error {
	// A login's password leaves as a hash, so any bytes but NUL will do.
	if e.Kind.Login && !bytes.ContainsRune(e.driver.secret, 0) {
		return nil
	}
	if err := kind.CheckText(string(e.driver.secret)); err != nil {
		return kind.Invalid(f.Name+"_secret_ref", "the value %s", err)
	}
	return nil
}

// loadGenerated takes the password from the connection Secret, or makes one for it.
func (e *external) loadGenerated(ctx context.Context) error {
	d := e.driver
	name, ok := connectionSecret(e.mg)
	if !ok || e.generated {
		return nil
	}
	current, former, err := e.ownSecrets(ctx, name)
	if err != nil {
		return err
	}
	d.secret, e.secretVersion = storedPassword(current, former)
	e.lacksPassword = d.secret == nil && string(d.spec.initial["login"]) == "true"
	if e.lacksPassword && (e.may.update || d.creating) {
		d.secret, e.secretVersion, e.generated = postgres.NewPassword(), "new", true
	}
	return nil
}

// publish writes the connection Secret. While the password drifts, the Secret
// keeps the one that it has.
func (e *external) publish(ctx context.Context, drift []string) error {
	name, ok := connectionSecret(e.mg)
	if !ok {
		return nil
	}
	current, former, err := e.ownSecrets(ctx, name)
	if err != nil {
		return err
	}
	password, _ := storedPassword(current, former)
	if e.driver.secret != nil && !slices.Contains(drift, "password") {
		password = e.driver.secret
	}

	s := &corev1.Secret{Type: xpresource.SecretTypeConnection}
	if current != nil {
		s = current.DeepCopy()
	}
	s.Namespace, s.Name, s.Data = name.Namespace, name.Name, e.details(password)
	meta.AddAnnotations(s, map[string]string{AnnotationWrittenFor: e.claim.Holder})
	if current == nil || !maps.EqualFunc(s.Data, current.Data, bytes.Equal) {
		if err := e.Secrets.Write(ctx, e.pass.Waiter(), s); err != nil {
			return err
		}
	}
	if e.generated {
		e.secretVersion, e.generated = secrets.Version(s), false
	}
	if former != nil {
		if err := e.Secrets.Delete(ctx, e.pass.Waiter(), former); err != nil {
			return err
		}
	}
	e.claim.Secret = name.String()
	return e.save(ctx)
}

// details never hold the admin's own login.
func (e *external) details(password []byte) map[string][]byte {
	want, s := e.driver.spec.initial, e.driver.server.Settings
	s.Username, s.Password = "", nil
	s.Database = cmp.Or(kind.Text(want, kind.ConnectionDatabase), kind.Text(want, e.Kind.DatabaseField()), s.Database)
	if e.Kind.Login {
		s.Username, s.Password = kind.Text(want, e.Kind.NameField), password
	}
	details := s.Details()
	var templates map[string]string
	_ = json.Unmarshal(want[kind.ConnectionTemplates], &templates) // Most have none.
	postgres.AddTemplates(details, templates)
	return details
}

// Release cleans up after a deleted resource. Its connection Secret stays if it
// holds the password of a role that is left behind.
func (c *Connector) Release(ctx context.Context, w requeue.Waiter, mg Resource, gone bool) error {
	c.Store.Remove(mg.GetUID())
	claim := ClaimOf(mg, c.Kind)
	s, err := c.claimedSecret(ctx, w, mg, claim)
	if password, _ := storedPassword(s); s == nil || password != nil && (!gone || claim.Origin == "") {
		return err
	}
	return c.Secrets.Delete(ctx, w, s)
}

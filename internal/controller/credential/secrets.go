package credential

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"maps"
	"path"
	"time"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	api "github.com/xpg-project/provider-postgresql/apis/namespaced/postgresql/v1alpha1"
	"github.com/xpg-project/provider-postgresql/internal/connector"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// annotationIssue holds an issue, on each Secret that has its password.
const annotationIssue = "postgresql.crossplane.io/issue"

// An issue describes one password.
type issue struct {
	// Revision counts from 1. Odd ones are login a's, and even ones b's.
	Revision int64 `json:"revision"`
	// ID tells it from any other with that revision.
	ID string `json:"id"`
	// Request and Force are the values of the annotations that it answers, and
	// Forced is set if Force was a new one.
	Request string `json:"request,omitempty"`
	Force   string `json:"force,omitempty"`
	Forced  bool   `json:"forced,omitempty"`
	// Time is when it was published, and is only on the published Secret.
	Time time.Time `json:"time,omitzero"`
}

func (i issue) login() login { return login((i.Revision + 1) % 2) }

// A secret holds a password. Each enabled login has one of its own, which its
// Role reads, and the current one's is also in the published Secret. The Secret
// is nil for an old login whose password was lost.
type secret struct {
	*corev1.Secret
	issue
}

func (s *secret) password() []byte { return s.Data[postgres.PasswordKey] }

func (p *pass) holder() string { return path.Join(gvk.Kind, p.cr.Namespace, p.cr.Name) }

func (p *pass) passwordName(l login) string { return p.roleName(l) + "-password" }

// find returns nil for a Secret that is absent, and fails for someone else's.
func (p *pass) find(ctx context.Context, name string) (*corev1.Secret, error) {
	s, err := p.Secrets.Find(ctx, p.waiter, types.NamespacedName{Namespace: p.cr.Namespace, Name: name})
	if s != nil && s.Annotations[connector.AnnotationWrittenFor] != p.holder() {
		return nil, fault.SecretNotOwned.Errorf("Secret %q exists and is not this Credential's; choose another name, or hand the Secret over with the annotation %s: %s",
			name, connector.AnnotationWrittenFor, p.holder())
	}
	return s, err
}

// read takes a Secret that has lost its issue or its password for absent.
func (p *pass) read(ctx context.Context, name string) (*secret, error) {
	found, err := p.find(ctx, name)
	if found == nil {
		return nil, err
	}
	s := &secret{Secret: found}
	if err := json.Unmarshal([]byte(found.Annotations[annotationIssue]), &s.issue); err == nil && s.Revision > 0 && len(s.password()) > 0 {
		return s, nil
	}
	return nil, nil
}

func (p *pass) readSecrets(ctx context.Context) (err error) {
	for _, l := range logins {
		if p.cr.Spec.SecretName == p.passwordName(l) {
			return fault.InvalidInput.Errorf("spec.secretName: %q is where a login's own password is kept; choose another name", p.cr.Spec.SecretName)
		}
		if p.passwords[l], err = p.read(ctx, p.passwordName(l)); err != nil {
			return err
		}
	}
	p.published, err = p.read(ctx, p.cr.Spec.SecretName)
	return err
}

// write stores a changed copy of base, unless nothing changes.
func (p *pass) write(ctx context.Context, base *corev1.Secret, name string, i issue, data map[string][]byte) (*secret, error) {
	text := string(kind.Encode(i))
	if base.Annotations[annotationIssue] == text && maps.EqualFunc(base.Data, data, bytes.Equal) {
		return &secret{base, i}, nil
	}
	s := base.DeepCopy()
	s.Namespace, s.Name, s.Type, s.Data = p.cr.Namespace, name, cmp.Or(s.Type, resource.SecretTypeConnection), data
	meta.AddAnnotations(s, map[string]string{connector.AnnotationWrittenFor: p.holder(), annotationIssue: text})
	if err := p.Secrets.Write(ctx, p.waiter, s); err != nil {
		return nil, err
	}
	return &secret{s, i}, nil
}

// byAge returns the newer password, and the other if there is one.
func (p *pass) byAge() (current, old *secret) {
	current, old = p.passwords[0], p.passwords[1]
	if current == nil || old != nil && old.Revision > current.Revision {
		return old, current
	}
	return current, old
}

func (p *pass) isPublished(s *secret) bool {
	return p.published != nil && p.published.Revision == s.Revision
}

// ensurePasswords makes the first password, or makes up for a deleted Secret
// without touching a login that may be in use.
func (p *pass) ensurePasswords(ctx context.Context) (err error) {
	current, _ := p.byAge()
	switch {
	case p.published != nil && (p.passwords[p.published.login()] == nil || current.Revision < p.published.Revision):
		err = p.setPassword(ctx, p.published.issue, p.published.password())
	case current == nil:
		next := issue{Revision: max(p.cr.Status.Revision, 1)}
		if p.enabled(next.login()) {
			next.Revision++
		}
		err = p.newPassword(ctx, next.Revision)
	}
	if err != nil {
		return err
	}
	if current, old := p.byAge(); old == nil && p.enabled(1-current.login()) {
		p.passwords[1-current.login()] = &secret{issue: issue{Revision: current.Revision - 1}}
	}
	return nil
}

// newPassword stores a password before anything uses it.
func (p *pass) newPassword(ctx context.Context, revision int64) error {
	i := issue{Revision: revision, ID: rand.Text()[:8], Forced: p.published != nil && p.forcePending()}
	i.Request, i.Force = p.cr.Annotations[api.AnnotationRotateRequestedAt], p.cr.Annotations[api.AnnotationRotateForce]
	if err := p.checkRights(ctx, i.Forced); err != nil {
		return err
	}
	return p.setPassword(ctx, i, postgres.NewPassword())
}

// setPassword makes the Secret immutable, as an edit would change the password in place.
func (p *pass) setPassword(ctx context.Context, i issue, password []byte) error {
	name := p.passwordName(i.login())
	stored, err := p.find(ctx, name)
	if stored != nil {
		err = p.Secrets.Delete(ctx, p.waiter, stored)
	}
	if err != nil {
		return err
	}
	i.Time = time.Time{}
	p.passwords[i.login()], err = p.write(ctx, &corev1.Secret{Immutable: new(true)}, name, i, map[string][]byte{postgres.PasswordKey: password})
	return err
}

// publish changes the login, its password and its issue in one write.
func (p *pass) publish(ctx context.Context, current *secret) error {
	i, first := current.issue, !p.isPublished(current)
	if i.Time = p.now.UTC(); !first {
		i.Time = p.published.Time
	}
	s := p.admin.As(p.loginName(i.login()), current.password())
	s.Database = p.database
	details := s.Details()
	postgres.AddTemplates(details, p.cr.Spec.ConnectionTemplates)
	stored, err := p.find(ctx, p.cr.Spec.SecretName)
	if err != nil {
		return err
	}
	published, err := p.write(ctx, cmp.Or(stored, &corev1.Secret{}), p.cr.Spec.SecretName, i, details)
	if err != nil {
		return err
	}
	if p.published = published; first {
		p.say("Published", "Secret %s now has login %s", published.Name, s.Username)
	}
	return nil
}

func (p *pass) deleteSecrets(ctx context.Context) error {
	for _, name := range []string{p.cr.Spec.SecretName, p.passwordName(0), p.passwordName(1)} {
		s, err := p.find(ctx, name)
		if s != nil {
			err = p.Secrets.Delete(ctx, p.waiter, s)
		}
		if err != nil && fault.ReasonOf(err) != fault.SecretNotOwned {
			return err
		}
	}
	return nil
}

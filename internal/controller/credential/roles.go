package credential

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	kerrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/xpg-project/provider-postgresql/apis/namespaced/postgresql/v1alpha1"
	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/connector"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/policy"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// A login is 0 for a, or 1 for b.
type login int

var logins = []login{0, 1}

func (l login) String() string { return string("ab"[l]) }

func (p *pass) roleName(l login) string { return p.cr.Name + "-" + l.String() }

// loginName is the name on the server. No Kubernetes name has an underscore, so
// two Credentials cannot arrive at one.
func (p *pass) loginName(l login) string {
	const room = 63 - len("_a")
	name := p.cr.Namespace + "_" + p.cr.Name
	if config.Role.Rules.Reserved(nil, kind.Values{"name": kind.Encode(name + "_" + l.String())}) {
		name = "_" + name // Prefixes like pg_ and cloudsql are protected.
	}
	if len(name) > room {
		name = name[:room-len(p.digest())-1] + "_" + p.digest()
	}
	return name + "_" + l.String()
}

func (p *pass) digest() string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(p.holder()))) }

// passedOn are the annotations that the Roles share with their Credential.
var passedOn = []string{meta.AnnotationKeyReconciliationPaused, policy.Annotation, connector.AnnotationAdopt}

// passOnAnnotations reads the Roles. It writes to them even when all else is
// off, as that is how they learn of it.
func (p *pass) passOnAnnotations(ctx context.Context) error {
	for _, l := range logins {
		role := &api.Role{}
		if err := p.client.Get(ctx, client.ObjectKey{Namespace: p.cr.Namespace, Name: p.roleName(l)}, role); kerrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return err
		}
		if role.Annotations[connector.AnnotationWrittenFor] != p.holder() {
			continue // Creating ours then fails, and says so.
		}
		p.roles[l] = role
		if !meta.WasDeleted(p.cr) || metav1.IsControlledBy(role, p.cr) {
			if err := p.patchRole(ctx, l, p.own); err != nil {
				return err
			}
		}
	}
	return nil
}

// own also takes a Role back after a restore, which changes the Credential's UID.
func (p *pass) own(role *api.Role) {
	meta.AddAnnotations(role, map[string]string{connector.AnnotationWrittenFor: p.holder()})
	if !meta.WasDeleted(role) {
		role.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(p.cr, gvk)}
	}
	for _, key := range passedOn {
		if value, ok := p.cr.Annotations[key]; ok {
			role.Annotations[key] = value
		} else {
			delete(role.Annotations, key)
		}
	}
}

func (p *pass) patchRole(ctx context.Context, l login, change func(*api.Role)) error {
	role := p.roles[l].DeepCopy()
	if change(role); equality.Semantic.DeepEqual(role, p.roles[l]) {
		return nil
	}
	if err := p.client.Patch(ctx, role, client.MergeFrom(p.roles[l])); err != nil {
		return roleError(role, err)
	}
	p.roles[l] = role
	return nil
}

func roleError(role *api.Role, err error) error {
	switch {
	case kerrors.IsAlreadyExists(err):
		return fault.Conflict.Errorf("Role %q exists and is not this Credential's; rename one of the two", role.Name)
	case kerrors.IsInvalid(err):
		return fault.InvalidInput.Errorf("%w", err)
	default:
		return fmt.Errorf("cannot write Role %q: %w", role.Name, err)
	}
}

// ensureRoles enables each login that has a password, unless it is being retired.
func (p *pass) ensureRoles(ctx context.Context) error {
	current, _ := p.byAge()
	for _, l := range logins {
		enabled := l == current.login() || p.enabled(l) || p.passwords[l] != nil && p.roles[l] == nil
		shape := func(role *api.Role) { p.shape(role, l, enabled) }
		if p.roles[l] != nil {
			if err := p.patchRole(ctx, l, shape); err != nil {
				return err
			}
			continue
		}
		role := &api.Role{ObjectMeta: metav1.ObjectMeta{Namespace: p.cr.Namespace, Name: p.roleName(l)}}
		p.own(role)
		shape(role)
		if err := p.client.Create(ctx, role); err != nil {
			return roleError(role, err)
		}
		p.roles[l] = role
	}
	return nil
}

func (p *pass) shape(role *api.Role, l login, enabled bool) {
	want := api.RoleParameters{Name: new(p.loginName(l)), Login: &enabled, Roles: []*string{&p.role}, AssumeRole: &p.role, Settings: map[string]*string{}}
	for name, value := range p.cr.Spec.Settings {
		want.Settings[name] = &value
	}
	// Once set, it is turned off and not left out, as an adopted login would keep it.
	if p.cr.Spec.Replication || role.Spec.ForProvider.Replication != nil {
		want.Replication = new(p.cr.Spec.Replication)
	}
	if enabled && p.passwords[l].Secret != nil {
		want.PasswordSecretRef = &xpv2.LocalSecretKeySelector{LocalSecretReference: xpv2.LocalSecretReference{Name: p.passwordName(l)}, Key: postgres.PasswordKey}
	}
	role.Spec.ForProvider, role.Spec.ProviderConfigReference = want, p.cr.Spec.ProviderConfigRef
}

func (p *pass) enabled(l login) bool {
	return p.roles[l] != nil && ptr.Deref(p.roles[l].Spec.ForProvider.Login, false)
}

// answersForSecrets is false while they are left from a detached namesake whose
// logins are not adopted. They hold the only copy of a password in use.
func (p *pass) answersForSecrets() bool {
	current, _ := p.byAge()
	return current == nil && p.published == nil || slices.ContainsFunc(p.roles[:], claimed)
}

// claimed reports whether the Role has made or adopted its login.
func claimed(role *api.Role) bool {
	return role != nil && connector.ClaimOf(role, config.Role).Origin != ""
}

// disable reports whether the server refuses the login by now.
func (p *pass) disable(ctx context.Context, l login) (bool, error) {
	if err := p.patchRole(ctx, l, func(role *api.Role) { p.shape(role, l, false) }); err != nil {
		return false, err
	}
	if enabled, err := p.exists(ctx, `SELECT FROM pg_roles WHERE rolname = $1 AND rolcanlogin`, p.loginName(l)); !enabled {
		return err == nil, err
	}
	p.block("Role %s is disabling its login", p.roleName(l))
	return false, p.roleFailure(l)
}

func isReady(role *api.Role) bool {
	if role == nil || meta.WasDeleted(role) {
		return false
	}
	ready := role.GetCondition(xpv2.TypeReady)
	return ready.Status == corev1.ConditionTrue && ready.ObservedGeneration == role.Generation
}

// roleFailure is what keeps a Role from doing its work, under the Role's own reason.
func (p *pass) roleFailure(l login) error {
	synced := p.roles[l].GetCondition(xpv2.TypeSynced)
	if synced.Status != corev1.ConditionFalse || synced.ObservedGeneration != p.roles[l].Generation || synced.Message == "" || synced.Reason == xpv2.ReasonReconcilePaused {
		return nil
	}
	return fault.Reason(synced.Reason).Errorf("Role %s: %s", p.roleName(l), synced.Message)
}

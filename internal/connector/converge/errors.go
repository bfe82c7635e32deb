package converge

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/terraform/plugin"
)

// AnnotationAdopt lets a resource take over an object that it did not create.
const AnnotationAdopt = "postgresql.crossplane.io/adopt"

// AnnotationRecreate agrees, each time that its value changes, to a new slot in place of a lost one.
const AnnotationRecreate = "postgresql.crossplane.io/recreate-slot"

// Lost is the error for an Irreplaceable object that has vanished.
func Lost(k *kind.Kind) error {
	return fault.SlotLost.Errorf("this %s has vanished from the server, as in a failover, and a new one would lack the changes that it held; "+
		"once its consumer can start afresh, run the action recreate-slot, or set the annotation %s to a new value", k.Name, AnnotationRecreate)
}

func blocked(by []string, cause error) error {
	return fault.Blocked.Errorf("%w", marked{fmt.Errorf("the change waits for %s, and has given way; it is retried until that transaction ends", strings.Join(by, ", ")), cause})
}

func refuseOnStandby(server postgres.Info, plan object.Plan) error {
	if !server.Standby || !slices.ContainsFunc(plan.Steps, func(s object.Step) bool { return !s.OnStandby }) {
		return nil
	}
	return fault.Standby.Errorf("the server is a standby, which is read-only; point the config at the primary, or set managementPolicies to [Observe]")
}

// AlreadyExists is the error for an object that would have to be adopted.
func AlreadyExists(k *kind.Kind) error {
	return fault.AlreadyExists.Errorf(`this %s exists on the server, and this resource did not create it; `+
		`to take it over, set the annotation %s: "true"`, k.Name, AnnotationAdopt)
}

// Immutable is the error for changes that would replace an object.
func Immutable(k *kind.Kind, fields []string) error {
	return fault.Immutable.Errorf("changing %s would replace the object; change it back, or delete the resource and make a new one",
		strings.Join(k.JSONNames(fields), ", "))
}

// A MissingError says that a field names an object that the server lacks.
type MissingError struct{ Field, Kind, Name string }

func (m MissingError) Error() string {
	return fmt.Sprintf("spec.forProvider.%s: the server has no %s %q; create it or correct the name", kind.JSONName(m.Field), m.Kind, m.Name)
}

func missing(field, kindName, name string) error {
	return fault.DependencyNotFound.Errorf("%w", MissingError{Field: field, Kind: kindName, Name: name})
}

// marked makes errors.Is find a mark, without changing the error's text.
type marked struct {
	error
	mark error
}

func (m marked) Unwrap() []error { return []error{m.error, m.mark} }

// An error can quote a statement, and so a subscription's URI or a role's verifier.
var credentials = regexp.MustCompile(`postgres(ql)?://\S+|SCRAM-SHA-256\$\S+|\bmd5[0-9a-f]{32}\b`)

// explain gives an error from the server or the plugin a reason.
func (t Task) explain(err error) error {
	if _, done := errors.AsType[*fault.Error](err); done || err == nil {
		return err
	}
	if replace, ok := errors.AsType[*plugin.ReplaceError](err); ok {
		return Immutable(t.Kind, replace.Attributes)
	}
	classified := postgres.Classify(err)
	reason, text := fault.ReasonOf(classified), classified.Error()
	switch answer, answered := errors.AsType[*plugin.Error](err); {
	case answered && answer.Invalid:
		reason, text = fault.InvalidInput, answer.Message
	case errors.Is(err, plugin.ErrInterrupted):
		reason, text = fault.Interrupted, err.Error()+"; retrying"
	case reason == fault.AlreadyExists:
		reason = fault.Failed // It is about some other object, such as a table of an extension.
	}
	return t.hide(reason.Errorf("%s", text))
}

// hide takes out of an error with a reason anything that could give a secret away.
func (t Task) hide(err error) error {
	text, sent := err.Error(), t.Secret != nil && (!t.Kind.Login || t.Server.Info.PlainPasswords)
	// Blanking out a secret that is an ordinary word would show which word it is.
	if sent && (strings.Contains(text, string(t.Secret)) || strings.Contains(text, postgres.Literal(string(t.Secret)))) {
		text = "the error is withheld, as it shows a secret; see the server's log"
	}
	return fault.ReasonOf(err).Errorf("%s", credentials.ReplaceAllString(text, "(hidden)"))
}

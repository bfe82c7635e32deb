package managed

import (
	"errors"
	"fmt"

	"github.com/crossplane/crossplane-runtime/v2/pkg/event"
	corev1 "k8s.io/api/core/v1"

	"github.com/xpg-project/provider-postgresql/internal/connector"
	"github.com/xpg-project/provider-postgresql/internal/terraform"
)

// announce emits the report's warnings, and the event of an operation that changed something.
func (p *pass) announce() {
	p.warnIfExposed()
	for _, w := range p.report.Warnings {
		p.record.Event(p.stored, event.Warning(event.Reason(w.Reason), errors.New(w.Message)))
	}
	p.report.Warnings = nil
	if done := p.report.Finished; done != nil && done.Result.Event != "" {
		verb := map[terraform.Action]string{terraform.Create: "Created", terraform.Update: "Updated", terraform.Destroy: "Deleted"}[done.Action]
		p.record.Event(p.stored, event.Normal(event.Reason(verb+"ExternalResource"), done.Result.Event))
	}
}

// warnIfExposed tells of a protection that the last pass found, and this one did not.
func (p *pass) warnIfExposed() {
	was, now := p.stored.GetCondition(typeRetained), p.report.Protection
	if was.Status != corev1.ConditionTrue || now == nil || now.Reason != "" {
		return
	}
	k := p.connector.Kind
	p.connector.Log.Info("An object is no longer protected", "resource", connector.ClaimOf(p.stored, k).Holder, "was", was.Message)
	p.report.Warnings = append(p.report.Warnings, connector.Warning{
		Reason:  "ProtectionLost",
		Message: fmt.Sprintf("This %s is no longer protected %s. Deleting the resource now removes it from the server.", k.Name, was.Message),
	})
}

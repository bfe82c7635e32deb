package managed

import (
	"testing"
	"time"

	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/xpg-project/provider-postgresql/apis/namespaced/postgresql/v1alpha1"
)

func TestOnlyANewPartIsSilent(t *testing.T) {
	created := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	for name, tc := range map[string]struct {
		change    func(*v1alpha1.Role)
		age, want time.Duration
	}{
		"New":             {age: 3 * time.Second, want: 7 * time.Second},
		"Old":             {age: 10 * time.Second},
		"ClockJustBehind": {age: -time.Second, want: 11 * time.Second},
		"ClockFarBehind":  {age: -time.Hour},
		"NoPart":          {change: func(r *v1alpha1.Role) { r.Labels = nil }},
		"Reported":        {change: func(r *v1alpha1.Role) { r.SetConditions(xpv2.ReconcileSuccess()) }},
		"Deleted":         {change: func(r *v1alpha1.Role) { r.DeletionTimestamp = &r.CreationTimestamp }},
		"Paused":          {change: func(r *v1alpha1.Role) { r.Annotations = map[string]string{"crossplane.io/paused": "true"} }},
	} {
		role := &v1alpha1.Role{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(created), Labels: map[string]string{labelComposite: "orders"}}}
		if tc.change != nil {
			tc.change(role)
		}
		if got := Silence(role, created.Add(tc.age)); got != tc.want {
			t.Errorf("%s is silent for %s, want %s", name, got, tc.want)
		}
	}
}

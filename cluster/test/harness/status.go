package harness

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// AwaitDrift waits until a resource under skip says that its object differs or is gone.
func (f *Fixture) AwaitDrift(u Object) Object {
	f.Helper()
	return f.Await(u, "drifted", func() bool {
		return Current(u, "Drifted").Reason == "FieldsDiffer" || Current(u, "Synced").Reason == "NotFound"
	})
}

// Health is Condition for the type HealthCheck.
func (f *Fixture) Health(u Object, status string, words ...string) Object {
	f.Helper()
	return f.Condition(u, "HealthCheck", status, words...)
}

// AwaitEvent waits for an event about the named object, with the text in its message.
func (f *Fixture) AwaitEvent(name, reason, text string) {
	f.Helper()
	f.Eventually(func() string {
		events := &corev1.EventList{}
		f.Must(Local.Client.List(f.Context(), events, client.InNamespace(f.NS)))
		if !slices.ContainsFunc(events.Items, func(e corev1.Event) bool {
			return e.InvolvedObject.Name == name && e.Reason == reason && strings.Contains(e.Message, text)
		}) {
			return fmt.Sprintf("%s has no %s event with %q", name, reason, text)
		}
		return ""
	})
}

// Nowhere fails if a secret is in a resource, an event or the provider's log.
func (f *Fixture) Nowhere(secret string, resources ...Object) {
	f.Helper()
	events := &corev1.EventList{}
	f.Must(Local.Client.List(f.Context(), events, client.InNamespace(f.NS)))
	text := events.String() + Provider.Log()
	for _, u := range resources {
		text += fmt.Sprint(f.Get(u).Object)
	}
	if i := strings.Index(text, secret); i >= 0 {
		f.Fatalf("%q shows in: %s", secret, text[max(0, i-200):i+len(secret)])
	}
}

// NeverSaid fails if any event in the namespace has the reason.
func (f *Fixture) NeverSaid(reason string) {
	f.Helper()
	events := &corev1.EventList{}
	f.Must(Local.Client.List(f.Context(), events, client.InNamespace(f.NS)))
	for _, e := range events.Items {
		if e.Reason == reason {
			f.Errorf("%s said %s: %s", e.InvolvedObject.Name, reason, e.Message)
		}
	}
}

package scripts

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/xpg-project/provider-postgresql/internal/cli/cluster"
	"github.com/xpg-project/provider-postgresql/internal/lua"
)

const healthCheck = "HealthCheck"

// findHealthCheck returns the conditions and the index of the provider's
// HealthCheck, or -1. On a foreign kind, one of that name is someone else's.
func findHealthCheck(obj *unstructured.Unstructured) (conditions []any, index int) {
	value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "status", "conditions")
	conditions, _ = value.([]any)
	if !cluster.Ours(obj.GroupVersionKind().Group) {
		return conditions, -1
	}
	return conditions, slices.IndexFunc(conditions, func(c any) bool {
		fields, _ := c.(map[string]any)
		return fields["type"] == healthCheck
	})
}

// RecordedHealth is the provider's verdict, if it is about this generation.
func RecordedHealth(obj *unstructured.Unstructured) (lua.Health, bool) {
	conditions, i := findHealthCheck(obj)
	if i < 0 {
		return lua.Health{}, false
	}
	fields, _ := conditions[i].(map[string]any)
	reason, _ := fields["reason"].(string)
	message, _ := fields["message"].(string)
	current := fields["observedGeneration"] == obj.GetGeneration()
	return lua.Health{Status: lua.Status(reason), Message: message}, current && slices.Contains(lua.Statuses, lua.Status(reason))
}

// ForScripts is the object without HealthCheck, so that no verdict feeds on the last one.
func ForScripts(obj *unstructured.Unstructured) *unstructured.Unstructured {
	obj = obj.DeepCopy()
	if conditions, i := findHealthCheck(obj); i >= 0 {
		setConditions(obj, slices.Delete(conditions, i, i+1))
	}
	return obj
}

// RestoreHealthCheck undoes ForScripts in an action's result. A merge patch
// replaces a list whole, and would delete the condition.
func RestoreHealthCheck(result, live *unstructured.Unstructured) {
	original, i := findHealthCheck(live)
	if i < 0 {
		return
	}
	conditions, forged := findHealthCheck(result)
	if forged >= 0 {
		conditions = slices.Delete(conditions, forged, forged+1)
	}
	setConditions(result, slices.Insert(conditions, min(i, len(conditions)), original[i]))
}

// setConditions leaves no empty list or status, which a script would take for a first report.
func setConditions(obj *unstructured.Unstructured, conditions []any) {
	status, ok := obj.Object["status"].(map[string]any)
	if !ok {
		status = map[string]any{}
	}
	status["conditions"], obj.Object["status"] = conditions, status
	if len(conditions) == 0 {
		delete(status, "conditions")
	}
	if len(status) == 0 {
		delete(obj.Object, "status")
	}
}

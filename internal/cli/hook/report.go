package hook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/xpg-project/provider-postgresql/internal/hook"
	"github.com/xpg-project/provider-postgresql/internal/hook/metrics"
	"github.com/xpg-project/provider-postgresql/internal/hook/patch"
)

type hookReport struct {
	Succeeded bool     `json:"succeeded"`
	Errors    []string `json:"errors,omitempty"`
	hookOutputs
	warnings []string
}

type hookOutputs struct {
	Patches    []patch.Operation     `json:"patches,omitempty"`
	Metrics    []metrics.Operation   `json:"metrics,omitempty"`
	Admission  *admissionReply       `json:"admission,omitempty"`
	Conversion *hook.ConversionReply `json:"conversion,omitempty"`
}

// An admissionReply shows its patch decoded.
type admissionReply struct {
	*hook.AdmissionReply
	Patch json.RawMessage `json:"patch,omitempty"`
}

// newHookReport has what the provider would make of a run. A webhook's run has one context.
func newHookReport(name string, first hook.Context, out hook.Output, failure error) *hookReport {
	r := &hookReport{}
	note := func(what string, err error) {
		if err != nil {
			r.Errors = append(r.Errors, what+": "+err.Error())
		}
	}
	var err error
	note("hook "+name, failure)
	r.Patches, err = patch.Parse(out.Patches)
	note("patches", err)
	if failure != nil {
		r.Patches = slices.DeleteFunc(r.Patches, func(o patch.Operation) bool { return !o.SurvivesFailure() })
		return r
	}
	r.Metrics, r.warnings, err = metrics.Parse(out.Metrics)
	note("metrics", cmp.Or(err, metrics.NewStore().Apply(name, r.Metrics)))
	if len(bytes.TrimSpace(out.Admission)) > 0 || first.Type == hook.TypeValidating || first.Type == hook.TypeMutating {
		note("admission reply", r.addAdmission(out, first.Type))
	}
	if len(bytes.TrimSpace(out.Conversion)) > 0 || first.Type == hook.TypeConversion {
		r.Conversion, err = out.ConversionReply(objectsIn(first.Review))
		note("conversion reply", err)
	}
	r.Succeeded = len(r.Errors) == 0
	return r
}

func (r *hookReport) addAdmission(out hook.Output, typ hook.ContextType) error {
	reply, err := out.AdmissionReply(typ)
	if err != nil {
		return err
	}
	r.Admission = &admissionReply{AdmissionReply: reply}
	// One that is ignored has not been checked.
	if json.Valid(reply.Patch) {
		r.Admission.Patch = reply.Patch
	}
	if len(reply.Patch) > 0 && !reply.Mutates(typ) {
		r.warnings = append(r.warnings, "the patch in a denial, or in a validating hook's reply, is ignored")
	}
	return nil
}

func objectsIn(review []byte) int {
	var asked struct {
		Request struct {
			Objects []json.RawMessage `json:"objects"`
		} `json:"request"`
	}
	_ = json.Unmarshal(review, &asked) // A context without a review asks for none.
	return len(asked.Request.Objects)
}

func (r *hookReport) WriteText(w io.Writer) {
	for _, e := range r.Errors {
		fmt.Fprintln(w, "Failed:", e)
	}
	if r.Succeeded {
		fmt.Fprintln(w, "Succeeded. Its outputs were checked, and not applied.")
	}
	if len(r.Patches)+len(r.Metrics) > 0 || r.Admission != nil || r.Conversion != nil {
		text, _ := yaml.Marshal(r.hookOutputs) // They were read from JSON.
		fmt.Fprintf(w, "\n%s", text)
	}
}

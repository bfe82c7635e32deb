package plan

import (
	"fmt"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/cli/exit"
	"github.com/xpg-project/provider-postgresql/internal/cli/output"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
	"github.com/xpg-project/provider-postgresql/internal/review"
)

// A result is a whole plan.
type result struct {
	// Resources leaves out those that have nothing to tell.
	Resources []entry  `json:"resources"`
	Summary   summary  `json:"summary"`
	Warnings  []string `json:"warnings,omitempty"`

	// namespaces is set if a resource's kind and name do not tell it from the others.
	namespaces bool
}

type summary struct {
	Changed   int `json:"changed"`
	Unchanged int `json:"unchanged"`
	Refused   int `json:"refused"`
	// Losing are the roles that lose access.
	Losing []string `json:"rolesLosingAccess"`
}

type entry struct {
	output.Reference
	File string `json:"file"`
	review.Change
	After   []output.Reference `json:"after,omitempty"`
	Refusal *refusal           `json:"refusal,omitempty"`
	Notes   []string           `json:"notes,omitempty"`
}

// A refusal is what the resource's Synced condition would say.
type refusal struct {
	Reason  fault.Reason `json:"reason"`
	Message string       `json:"message"`
}

func resultOf(items []*item, warnings []string) result {
	r := result{Resources: []entry{}, Warnings: warnings}
	var losing []string
	for _, it := range items {
		r.namespaces = r.namespaces || it.Namespace != items[0].Namespace
		e := entry{Reference: it.Reference, File: it.file, Change: it.preview.Change, Notes: it.preview.Notes}
		switch err := it.preview.Refusal; {
		case err != nil:
			r.Summary.Refused++
			e.Refusal = &refusal{Reason: fault.ReasonOf(err), Message: err.Error()}
		case e.Action != "":
			r.Summary.Changed++
		default:
			if r.Summary.Unchanged++; len(e.Notes) == 0 {
				continue
			}
		}
		for _, other := range it.after {
			e.After = append(e.After, other.Reference)
		}
		for _, l := range e.Losses {
			losing = append(losing, l.Role)
		}
		r.Resources = append(r.Resources, e)
	}
	r.Summary.Losing = append([]string{}, names.Set(losing)...)
	return r
}

// verdict gives the exit code.
func (r result) verdict() error {
	switch i := slices.IndexFunc(r.Resources, func(e entry) bool { return e.Refusal != nil }); {
	case i >= 0:
		e := r.Resources[i]
		return fmt.Errorf("the provider would refuse %s, first %s in %s", output.Counted(r.Summary.Refused, "resource"), r.label(e.Reference), e.File)
	case r.Summary.Changed > 0:
		return exit.ErrVerdict
	default:
		return nil
	}
}

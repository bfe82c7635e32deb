package plan

import (
	"fmt"
	"io"
	"path"
	"strings"

	"k8s.io/cli-runtime/pkg/printers"

	"github.com/xpg-project/provider-postgresql/internal/cli/output"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/review"
)

var formats = map[string]func(io.Writer, result) error{
	"":         writeText,
	"markdown": writeMarkdown,
	"json":     func(w io.Writer, r result) error { return new(output.JSON).Encode(w, r) },
}

func writeText(w io.Writer, r result) error {
	_, err := io.WriteString(w, r.details()+r.Summary.String()+"\n")
	return err
}

// longestComment leaves room below GitHub's limit on a comment.
const longestComment = 60_000

// writeMarkdown keeps all names inside a code block, where they cannot become markup or mentions.
func writeMarkdown(w io.Writer, r result) error {
	text := "**" + r.Summary.String() + "**\n"
	if details := review.Cut(strings.TrimSuffix(r.details(), "\n"), longestComment); details != "" {
		fence := "```"
		for strings.Contains(details, fence) {
			fence += fence
		}
		text += "\n" + fence + "diff\n" + details + "\n" + fence + "\n"
	}
	_, err := io.WriteString(w, text)
	return err
}

func (s summary) String() string {
	text := fmt.Sprintf("%d to change, %d unchanged", s.Changed, s.Unchanged)
	if s.Refused > 0 {
		text += fmt.Sprintf(", %d refused", s.Refused)
	}
	switch n := len(s.Losing); n {
	case 0:
		return text + "."
	case 1:
		return text + ". 1 role loses access."
	default:
		return text + fmt.Sprintf(". %d roles lose access.", n)
	}
}

func (r result) details() string {
	var b strings.Builder
	// What follows a line break in a name or a statement must not pass for a line of the plan.
	line := func(text string) {
		b.WriteString(strings.ReplaceAll(printers.EscapeTerminal(text), "\n", "\n        ") + "\n")
	}
	for _, e := range r.Resources {
		headline, more := r.remarks(e)
		line(strings.TrimSpace(fmt.Sprintf("%-34s %s", e.sign()+" "+r.label(e.Reference), headline)))
		for _, text := range append(more, e.Lines()...) {
			line("    " + text)
		}
	}
	for _, warning := range r.Warnings {
		line("Note: " + warning)
	}
	return b.String()
}

func (e entry) sign() string {
	if e.Refusal != nil {
		return "!"
	}
	return map[object.Action]string{object.Create: "+", object.Update: "~", object.Delete: "-", "": "="}[e.Action]
}

// remarks returns what stands beside a resource's name, and what else is said before its steps.
func (r result) remarks(e entry) (headline string, more []string) {
	if e.Refusal != nil {
		more = append(more, fmt.Sprintf("%s in %s: %s", e.Refusal.Reason, e.File, e.Refusal.Message))
	}
	for _, l := range e.Losses {
		more = append(more, l.String())
	}
	var how, after []string
	if e.ByTerraform() {
		how = append(how, "through Terraform")
	}
	for _, other := range e.After {
		after = append(after, r.label(other))
	}
	if after != nil {
		how = append(how, "after "+strings.Join(after, " and "))
	}
	if how != nil {
		more = append(more, strings.Join(how, ", "))
	}
	if more = append(more, e.Notes...); len(more) == 0 {
		return "", nil
	}
	return more[0], more[1:]
}

func (r result) label(ref output.Reference) string {
	if r.namespaces {
		return path.Join(ref.Kind, ref.Namespace, ref.Name)
	}
	return ref.Kind + "/" + ref.Name
}

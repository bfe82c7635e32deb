package output

import (
	"fmt"
	"io"
	"strings"
	"time"

	"k8s.io/cli-runtime/pkg/printers"
)

// Progress keeps one line up to date while a command works, if that is on a terminal.
type Progress struct {
	terminal io.Writer
	shown    time.Time
}

// NewProgress shows nothing unless w is a terminal.
func NewProgress(w io.Writer) *Progress {
	if !printers.IsTerminal(w) {
		return &Progress{}
	}
	return &Progress{terminal: w}
}

const eraseLine = "\r\x1b[K"

// Say replaces the line, at most ten times a second.
func (p *Progress) Say(format string, args ...any) {
	if p.terminal != nil && time.Since(p.shown) > 100*time.Millisecond {
		p.shown = time.Now()
		fmt.Fprintf(p.terminal, "%s%.78s", eraseLine, printers.EscapeTerminal(strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " ")))
	}
}

// Done removes the line.
func (p *Progress) Done() {
	if !p.shown.IsZero() {
		fmt.Fprint(p.terminal, eraseLine)
	}
}

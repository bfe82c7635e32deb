// Package scripttest is "kubectl xpg test", which runs Lua scripts against their fixtures.
package scripttest

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/xpg-project/provider-postgresql/internal/cli/exit"
	"github.com/xpg-project/provider-postgresql/internal/cli/output"
	"github.com/xpg-project/provider-postgresql/internal/cli/scripts"
	"github.com/xpg-project/provider-postgresql/internal/lua"
	"github.com/xpg-project/provider-postgresql/internal/lua/fixtures"
)

// NewCommand returns the test command.
func NewCommand(streams genericiooptions.IOStreams) *cobra.Command {
	var shown output.Format
	cmd := &cobra.Command{
		Use:               "test DIR",
		Short:             "Run the health_test.yaml and action_test.yaml files under DIR against the scripts there",
		Example:           "  kubectl xpg test ./resource_customizations",
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return exit.UsageError(cmd, errors.New("name one folder of scripts and tests"))
			}
			if err := scripts.RequireFolder(args[0]); err != nil {
				return err
			}
			worker := lua.NewWorker()
			defer worker.Close()
			cases, err := fixtures.Run(cmd.Context(), args[0], worker)
			if err != nil {
				return err
			}
			if len(cases) == 0 {
				return fmt.Errorf("there is no case in any health_test.yaml or action_test.yaml under %s", args[0])
			}
			report := newTestReport(cases)
			if err := shown.Print(streams.Out, report); err != nil {
				return err
			}
			if report.Failed > 0 {
				return exit.ErrVerdict
			}
			return nil
		},
	}
	shown.AddFlag(cmd)
	return cmd
}

type testReport struct {
	Passed int        `json:"passed"`
	Failed int        `json:"failed"`
	Cases  []testCase `json:"cases"`
}

type testCase struct {
	File   string `json:"file"`
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	Error  string `json:"error,omitempty"`
}

func newTestReport(cases []fixtures.Case) testReport {
	var r testReport
	for _, c := range cases {
		outcome := testCase{File: c.File, Name: c.Name, Passed: c.Err == nil}
		if outcome.Passed {
			r.Passed++
		} else {
			r.Failed++
			outcome.Error = c.Err.Error()
		}
		r.Cases = append(r.Cases, outcome)
	}
	return r
}

func (r testReport) WriteText(w io.Writer) {
	for _, c := range r.Cases {
		if !c.Passed {
			fmt.Fprintf(w, "FAIL %s: %s\n    %s\n", c.File, c.Name, strings.ReplaceAll(strings.TrimSpace(c.Error), "\n", "\n    "))
		}
	}
	fmt.Fprintf(w, "%d passed, %d failed\n", r.Passed, r.Failed)
}

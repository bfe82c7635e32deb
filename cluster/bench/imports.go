package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
)

// imports runs bin/kubectl-xpg on states of one role's Grants, which is the most that can overlap. It needs no stack.
func imports(ctx context.Context, table io.Writer) error {
	root, err := tools.Root()
	if err != nil {
		return err
	}
	fmt.Fprintln(table, "Grants of one table each\ttime\tCPU\tCPU, against a tenth as many")
	var last time.Duration
	for _, grants := range []int{100, 1000, 10_000} {
		// The best of three, as the small runs are shorter than the machine's noise.
		state, wall, cpu := stateOfGrants(grants), time.Duration(math.MaxInt64), time.Duration(math.MaxInt64)
		for range 3 {
			var report bytes.Buffer
			cmd := exec.CommandContext(ctx, filepath.Join(root, "bin", "kubectl-xpg"), "import")
			cmd.Stdin, cmd.Stderr = strings.NewReader(state), &report
			start := time.Now()
			if err := cmd.Run(); err != nil {
				return fmt.Errorf("%w: %s", err, &report)
			}
			wall, cpu = min(wall, time.Since(start)), min(cpu, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
			if want := fmt.Sprintf("\n%d manifests printed", grants); !strings.Contains("\n"+report.String(), want) {
				return fmt.Errorf("not all of %d Grants were printed: %.500s", grants, &report)
			}
		}
		growth := ""
		if last > 0 {
			factor := cpu.Seconds() / last.Seconds()
			growth = fmt.Sprintf("%.1f times %s", factor, verdict(factor <= 12, "12"))
		}
		fmt.Fprintf(table, "%d\t%.2f s\t%.2f s\t%s\n", grants, wall.Seconds(), cpu.Seconds(), growth)
		last = cpu
	}
	return nil
}

func stateOfGrants(n int) string {
	resources := make([]string, n)
	for i := range resources {
		resources[i] = fmt.Sprintf(`{"address": "postgresql_grant.read[%[1]d]", "mode": "managed", "type": "postgresql_grant", "name": "read", "index": %[1]d,
			"values": {"id": "reader_shop_public_table_t%[1]d", "role": "reader", "database": "shop", "schema": "public", "object_type": "table",
				"objects": ["t%[1]d"], "columns": null, "privileges": ["SELECT"], "with_grant_option": false},
			"sensitive_values": {"objects": [false], "privileges": [false]}}`, i)
	}
	return `{"format_version": "1.0", "values": {"root_module": {"resources": [` + strings.Join(resources, ",") + `]}}}`
}

package action

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	kerrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/xpg-project/provider-postgresql/internal/cli/cluster"
	"github.com/xpg-project/provider-postgresql/internal/cli/exit"
	"github.com/xpg-project/provider-postgresql/internal/cli/output"
)

// apply makes the changes in order, and returns those it made. Nothing rolls
// back, so every create is tried before anything is written.
func apply(ctx context.Context, c *cluster.Client, changes []Change, mode cluster.DryRun) ([]Change, error) {
	if mode == cluster.DryRunClient {
		return changes, nil
	}
	for _, trial := range changes {
		if trial.Outcome == Created && mode == cluster.DryRunNone {
			if err := write(ctx, c, &trial, cluster.DryRunServer); err != nil {
				return nil, err
			}
		}
	}
	for i := range changes {
		if err := write(ctx, c, &changes[i], mode); err != nil {
			return changes[:i], err
		}
	}
	return changes, nil
}

func write(ctx context.Context, c *cluster.Client, ch *Change, mode cluster.DryRun) error {
	if ch.Outcome == Unchanged {
		return nil
	}
	client, err := c.Resource(ch.object)
	if err != nil {
		return exit.ClusterError(err)
	}
	if ch.Outcome == Patched {
		if err := sendPatch(ctx, client, ch, mode); err != nil {
			return exit.ClusterError(err)
		}
		return nil
	}
	created, err := client.Create(ctx, ch.object, metav1.CreateOptions{DryRun: mode.Option(), FieldManager: cluster.FieldManager})
	if err != nil {
		return exit.ClusterError(fmt.Errorf("cannot create %s: %w", ch.TypeName(), err))
	}
	// The server may have chosen the name.
	ch.Reference = output.ReferTo(created)
	return nil
}

// sendPatch sends status first, and to its subresource if the kind has one.
func sendPatch(ctx context.Context, client dynamic.ResourceInterface, ch *Change, mode cluster.DryRun) error {
	send := func(fields map[string]json.RawMessage, subresources ...string) error {
		body, err := json.Marshal(fields)
		if err != nil {
			return err
		}
		_, err = client.Patch(ctx, ch.Name, types.MergePatchType, body, metav1.PatchOptions{DryRun: mode.Option(), FieldManager: cluster.FieldManager}, subresources...)
		return err
	}
	rest := maps.Clone(ch.Patch)
	if status, ok := rest["status"]; ok {
		switch err := send(map[string]json.RawMessage{"status": status}, "status"); {
		case err == nil:
			delete(rest, "status")
		case !kerrors.IsNotFound(err):
			return err
		}
	}
	if len(rest) == 0 {
		return nil
	}
	err := send(rest)
	if err != nil && len(rest) < len(ch.Patch) && mode == cluster.DryRunNone {
		return fmt.Errorf("its status was patched, but not the rest: %w", err)
	}
	return err
}

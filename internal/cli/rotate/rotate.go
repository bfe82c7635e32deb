// Package rotate is "kubectl xpg rotate", which asks for a Credential's rotation and follows it.
package rotate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/dynamic"

	api "github.com/xpg-project/provider-postgresql/apis/namespaced/postgresql/v1alpha1"
	"github.com/xpg-project/provider-postgresql/internal/cli/cluster"
	"github.com/xpg-project/provider-postgresql/internal/cli/exit"
	"github.com/xpg-project/provider-postgresql/internal/cli/output"
	"github.com/xpg-project/provider-postgresql/internal/cli/selection"
)

type command struct {
	genericiooptions.IOStreams
	selected    selection.Selection
	output      output.Format
	force, wait bool
	timeout     time.Duration
	dryRun      cluster.DryRun
}

// NewCommand returns the rotate command.
func NewCommand(c *cluster.Client, streams genericiooptions.IOStreams) *cobra.Command {
	r := &command{IOStreams: streams, selected: selection.Selection{Cluster: c}}
	cmd := &cobra.Command{
		Use:   "rotate CREDENTIAL",
		Short: "Rotate a Credential's password, and show the progress",
		Example: `  kubectl xpg rotate app -n shop
  kubectl xpg rotate app -n shop --force   # for a leaked password`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return exit.UsageError(cmd, errors.New("name one Credential"))
			}
			return r.run(cmd.Context(), args[0])
		},
	}
	r.output.AddFlag(cmd)
	r.dryRun.AddFlag(cmd)
	cmd.Flags().BoolVar(&r.force, "force", false, "Disable the old login and end its connections at once; requests will fail")
	cmd.Flags().BoolVar(&r.wait, "wait", true, "Follow the rotation to its end")
	cmd.Flags().DurationVar(&r.timeout, "timeout", 0, "How long to follow it; 0 for no limit")
	return cmd
}

func (r *command) run(ctx context.Context, name string) error {
	if !strings.Contains(name, "/") {
		name = "credential/" + name
	}
	objects, err := r.selected.FromCluster([]string{name})
	if err != nil {
		return err
	}
	obj := objects[0]
	if obj.GetKind() != "Credential" || !cluster.Ours(obj.GroupVersionKind().Group) {
		return fmt.Errorf("%s is no Credential", name)
	}
	client, err := r.selected.Cluster.Resource(obj)
	if err != nil {
		return exit.ClusterError(err)
	}
	request := time.Now().UTC().Format(time.RFC3339Nano)
	annotations := map[string]string{api.AnnotationRotateRequestedAt: request}
	if r.force {
		annotations[api.AnnotationRotateForce] = request
	}
	patch, err := json.Marshal(map[string]map[string]map[string]string{"metadata": {"annotations": annotations}})
	if err == nil && r.dryRun != cluster.DryRunClient {
		_, err = client.Patch(ctx, obj.GetName(), types.MergePatchType, patch, metav1.PatchOptions{DryRun: r.dryRun.Option(), FieldManager: cluster.FieldManager})
	}
	if err != nil {
		return exit.ClusterError(err)
	}
	first := progress{Reference: output.ReferTo(obj), Phase: "Requested", DryRun: r.dryRun != cluster.DryRunNone}
	if err := r.output.Print(r.Out, first); err != nil || first.DryRun || !r.wait {
		return err
	}
	return r.follow(ctx, client, first, request)
}

func (r *command) follow(ctx context.Context, client dynamic.ResourceInterface, last progress, request string) error {
	var timeout <-chan time.Time
	if r.timeout > 0 {
		timeout = time.After(r.timeout)
	}
	for last.Phase != phaseDone {
		select {
		case <-ctx.Done():
			return nil
		case <-timeout:
			output.Warn(r.ErrOut, "the rotation has not ended yet, and goes on")
			return exit.ErrVerdict
		case <-time.After(300 * time.Millisecond):
		}
		c := &api.Credential{}
		obj, err := client.Get(ctx, last.Name, metav1.GetOptions{})
		if err == nil {
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, c)
		}
		if err != nil && ctx.Err() == nil {
			return exit.ClusterError(err)
		}
		if now := progressOf(last.Reference, c, request); err == nil && now != last {
			last = now
			if err := r.output.PrintNext(r.Out, now); err != nil {
				return err
			}
		}
	}
	return nil
}

const phaseDone = "Done"

type progress struct {
	output.Reference
	Phase     api.Phase `json:"phase"`
	Login     string    `json:"login,omitempty"`
	PodsLeft  int       `json:"podsLeft"`
	BlockedBy string    `json:"blockedBy,omitempty"`
	DryRun    bool      `json:"dryRun,omitempty"`
}

func progressOf(ref output.Reference, c *api.Credential, request string) progress {
	s := c.Status
	p := progress{Reference: ref, Phase: s.Phase, Login: s.Login, PodsLeft: s.PodsLeft, BlockedBy: s.BlockedBy}
	synced := s.GetCondition(xpv2.TypeSynced)
	switch handled := s.LastHandledRequest; {
	// A later request may have taken the place of ours before it began.
	case handled == request, handled != "" && handled == c.Annotations[api.AnnotationRotateRequestedAt]:
		return progress{Reference: ref, Phase: phaseDone, Login: s.Login}
	case synced.Status == "False":
		p.BlockedBy = strings.TrimSuffix(string(synced.Reason)+": "+synced.Message, ": ")
	}
	if p.Phase == api.PhaseIdle || p.Phase == "" {
		p.Phase = "Requested"
	}
	return p
}

func (p progress) WriteText(w io.Writer) {
	line := string(p.Phase)
	switch {
	case p.DryRun:
		line += " (dry run)"
	case p.Phase == phaseDone:
		line += ": the Secret has login " + p.Login + ", and the old one is disabled"
	case p.PodsLeft > 0:
		line += ", " + output.Counted(p.PodsLeft, "pod") + " left"
	}
	if p.BlockedBy != "" {
		line += ": " + p.BlockedBy
	}
	t := output.NewTable(w, false)
	t.Row("", line)
	t.Flush()
}

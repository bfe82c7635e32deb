package status

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	kerrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/xpg-project/provider-postgresql/internal/cli/exit"
	"github.com/xpg-project/provider-postgresql/internal/cli/output"
	"github.com/xpg-project/provider-postgresql/internal/cli/verdict"
	"github.com/xpg-project/provider-postgresql/internal/lua"
)

// A follower prints the findings that differ from the last ones printed.
type follower struct {
	*command
	engine lua.Engine

	mu    sync.Mutex
	table output.Table
	last  map[output.Reference]verdict.Finding
}

func (s *command) follow(ctx context.Context, engine lua.Engine, report statusReport, listings []*listing) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	f := &follower{command: s, engine: engine, table: output.NewTable(s.Out, report.Namespaces), last: map[output.Reference]verdict.Finding{}}
	for _, item := range report.Items {
		f.last[item.Reference] = item
	}
	if s.Output == output.Text {
		fmt.Fprintf(s.Out, "%s\n\n", report.headline())
		report.AddTo(f.table)
	} else if err := s.Output.Print(s.Out, report); err != nil {
		return err
	}

	var refused atomic.Int64
	g, watching := errgroup.WithContext(ctx)
	for _, l := range listings {
		g.Go(func() error {
			err := f.followKind(watching, l)
			if kerrors.IsForbidden(err) && refused.Add(1) < int64(len(listings)) {
				output.Warn(s.ErrOut, "you may not watch "+l.kind.FullName())
				return nil
			}
			return err
		})
	}
	if err := g.Wait(); !errors.Is(ctx.Err(), context.Canceled) {
		return err
	}
	return nil
}

// followKind lists again whenever the server ends a watch, so that no change is
// lost. Unlike an informer it fails with the cluster, as silence would look healthy.
func (f *follower) followKind(ctx context.Context, l *listing) error {
	if err := f.watchOnce(ctx, l); err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, time.Second, false, func(ctx context.Context) (bool, error) {
		if err := f.relist(ctx, l); err != nil {
			return false, err
		}
		return false, f.watchOnce(ctx, l)
	})
}

func (f *follower) watchOnce(ctx context.Context, l *listing) error {
	w, err := l.client.Watch(ctx, metav1.ListOptions{LabelSelector: l.selector, ResourceVersion: l.resourceVersion})
	if kerrors.IsResourceExpired(err) {
		return nil
	}
	if err != nil {
		return exit.ClusterError(fmt.Errorf("cannot watch %s: %w", l.kind.FullName(), err))
	}
	defer w.Stop()
	for event := range w.ResultChan() {
		obj, ok := event.Object.(*unstructured.Unstructured)
		if !ok || event.Type == watch.Error {
			break
		}
		if !l.wants(obj) {
			continue
		}
		now := verdict.Finding{Reference: output.ReferTo(obj), Deleted: true}
		if event.Type != watch.Deleted {
			now = f.assess(ctx, f.engine, obj)
		}
		if err := f.show(now); err != nil {
			return err
		}
	}
	return nil
}

func (f *follower) relist(ctx context.Context, l *listing) error {
	if err := l.refresh(ctx); err != nil {
		return err
	}
	var findings []verdict.Finding
	present := map[output.Reference]bool{}
	for _, obj := range l.objects {
		findings, present[output.ReferTo(obj)] = append(findings, f.assess(ctx, f.engine, obj)), true
	}
	f.mu.Lock()
	for r := range f.last {
		if r.Kind == l.kind.Kind && r.GroupKind().Group == l.kind.Group && !present[r] {
			findings = append(findings, verdict.Finding{Reference: r, Deleted: true})
		}
	}
	f.mu.Unlock()
	return f.show(findings...)
}

func (f *follower) show(findings ...verdict.Finding) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, now := range findings {
		if f.last[now.Reference] == now {
			continue
		}
		if f.last[now.Reference] = now; now.Deleted {
			delete(f.last, now.Reference)
		}
		if err := f.Output.PrintNext(f.Out, changedFinding{now, f.table}); err != nil {
			return err
		}
	}
	return nil
}

// A changedFinding continues the table that the report began.
type changedFinding struct {
	verdict.Finding
	table output.Table
}

func (c changedFinding) WriteText(io.Writer) {
	c.AddTo(c.table)
	c.table.Flush()
}

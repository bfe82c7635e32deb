package plan

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/crossplane/crossplane-runtime/v2/pkg/logging"
	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/cli/cluster"
	"github.com/xpg-project/provider-postgresql/internal/cli/exit"
	"github.com/xpg-project/provider-postgresql/internal/cli/output"
	"github.com/xpg-project/provider-postgresql/internal/cli/server"
	"github.com/xpg-project/provider-postgresql/internal/connector"
	"github.com/xpg-project/provider-postgresql/internal/connector/converge"
	"github.com/xpg-project/provider-postgresql/internal/connector/login"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/policy"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// readers is how many resources are looked at side by side.
const readers = 3

// A planner runs the provider's connector over a store, in place of a cluster.
type planner struct {
	shared connector.Shared
	store  store
	// api is nil without a cluster.
	api      client.Reader
	progress *output.Progress

	mu       sync.Mutex
	warnings []string
}

// An item is one resource on its way through the plan.
type item struct {
	source
	// mg is the resource once it is applied or deleted, with the claim that it has now.
	mg      connector.Resource
	intent  connector.Intent
	preview connector.Preview
	// dropped are the fields that only its former manifest sets, if that made the object.
	dropped []string
	// after are the new resources that it waits for.
	after []*item
}

func newPlanner(ctx context.Context, flags *server.Flags, progress *output.Progress) (*planner, error) {
	logins, err := flags.Logins()
	if err != nil {
		return nil, err
	}
	p, servers := &planner{store: store{}, progress: progress}, postgres.NewReader()
	if !flags.Direct() {
		p.api = &memo{Reader: logins.Client}
		logins.Client = p.api
	}
	p.shared = connector.Shared{
		Engine: converge.Engine{Servers: servers}, Servers: servers, Logins: logins, Secrets: logins.Secrets,
		Tenants: login.Tenants{Labels: p.namespaceLabels}, Claims: connector.NewClaims(p.store),
		Policy: policy.Resolver{Default: policy.Manage, Inherited: p.namespacePolicy}, Log: logging.NewNopLogger(),
	}
	for _, gvk := range managedKinds() {
		if err := p.shared.Claims.Index(ctx, p.store, kindOf(gvk), newResource(gvk), newList(gvk)); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func managedKinds() (all []schema.GroupVersionKind) {
	for _, group := range []string{cluster.NamespacedGroup, cluster.ClusterGroup} {
		for _, k := range config.Kinds {
			all = append(all, cluster.Scheme().PrioritizedVersionsForGroup(group)[0].WithKind(k.Name))
		}
	}
	return all
}

func (p *planner) close() { p.shared.Servers.Close() }

func (p *planner) connector(k *kind.Kind) *connector.Connector {
	return &connector.Connector{Shared: p.shared, Kind: k}
}

func (p *planner) warn(message string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.warnings = append(p.warnings, message)
}

func (p *planner) plan(ctx context.Context, wanted, former manifests) (result, error) {
	p.warnOfGaps(wanted, former)
	if err := p.loadPresent(ctx, wanted.resources, former.resources); err != nil {
		return result{}, err
	}
	items, err := p.apply(ctx, wanted.resources)
	if err != nil {
		return result{}, err
	}
	if p.api == nil {
		noteDropped(items, former.resources)
	}
	all := append(slices.Clone(items), p.prune(wanted.resources, former.resources)...)
	if err := p.claim(ctx, all); err != nil {
		return result{}, err
	}
	if err := p.previewAll(ctx, all, wanted); err != nil {
		return result{}, err
	}
	orderCreates(all)
	orderDeletions(all)
	return resultOf(all, names.Set(p.warnings)), nil
}

// warnOfGaps says what the plan leaves out.
func (p *planner) warnOfGaps(wanted, former manifests) {
	for ref := range wanted.others {
		if ref.Kind == "Credential" && cluster.Ours(ref.GroupKind().Group) {
			p.warn("A Credential is passed over. The provider makes two Roles for each.")
		} else if strings.Contains(ref.APIVersion, "postgres") && kindOf(schema.GroupVersionKind{Group: cluster.ClusterGroup, Kind: ref.Kind}) != nil {
			p.warn(ref.APIVersion + " is not this provider's, so its " + ref.Kind + " is passed over.")
		}
	}
	if p.api != nil {
		return
	}
	p.warn("Without a cluster, an object that exists is compared as an adopted one is. Secrets and the rules of shared configs are not checked.")
	var configs []string
	for _, s := range slices.Concat(wanted.resources, former.resources) {
		configs = append(configs, login.SourceOf(s.resource))
	}
	if configs = names.Set(configs); len(configs) > 1 {
		p.warn("The resources name " + names.Few(configs) + ", and all are compared with the one server of --dsn.")
	}
}

// claim stores the claim that each resource would take. One may have to wait for another to give its own up.
func (p *planner) claim(ctx context.Context, items []*item) error {
	for waiting := items; len(waiting) > 0; {
		var again []*item
		for i, it := range waiting {
			p.progress.Say("Checking %d of %d resources", i+1, len(waiting))
			if it.preview.Refusal != nil {
				continue
			}
			intent, err := p.connector(it.kind).Intend(ctx, it.mg)
			if err := fatal(ctx, err); err != nil {
				return err
			}
			switch it.intent = intent; {
			case meta.WasDeleted(it.mg):
				it.intent.Claimed = nil // Only what it names is of use, as a deletion goes by the claim.
			case fault.ReasonOf(err) == fault.Conflict:
				again = append(again, it)
			case intent.Claimed != nil:
				p.store.put(intent.Claimed)
			default:
				it.preview.Refusal = err
			}
		}
		if len(again) == len(waiting) {
			break
		}
		waiting = again
	}
	return nil
}

func (p *planner) previewAll(ctx context.Context, items []*item, wanted manifests) error {
	offers := indexOf(items, mayCreate)
	unread := func(secret types.NamespacedName) bool {
		return wanted.others[output.Reference{APIVersion: "v1", Kind: "Secret", Namespace: secret.Namespace, Name: secret.Name}]
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	for i, it := range items {
		p.progress.Say("Planning %d of %d resources", i+1, len(items))
		if it.preview.Refusal != nil {
			continue
		}
		group.Go(func() error {
			coming := func(kindName, name string) bool { return offers.find(it, kindName, name) != nil }
			it.preview = p.connector(it.kind).Preview(ctx, it.mg, connector.Outlook{Detached: p.api == nil, Dropped: it.dropped, Coming: coming, Unread: unread})
			return fatal(ctx, it.preview.Refusal)
		})
	}
	return group.Wait()
}

// fatal returns an error that says nothing about one resource, and so ends the plan.
func fatal(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err = server.Blame(err); exit.Unreached(err) {
		return err
	}
	return nil
}

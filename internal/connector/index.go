package connector

import (
	"context"
	"sync"

	xpresource "github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/internal/concurrency/semaphore"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kube/requeue"
)

const claimIndex = "claim"

// Claims finds the resources, in either scope, that claim an object.
type Claims struct {
	client client.Reader
	mu     sync.RWMutex
	lists  map[string][]xpresource.ManagedList
	// taking is held from the look for rivals until the new claim is saved.
	taking *semaphore.Semaphore
}

// NewClaims needs a client whose lists include its own writes.
func NewClaims(c client.Reader) *Claims {
	return &Claims{client: c, lists: map[string][]xpresource.ManagedList{}, taking: semaphore.New(1)}
}

// Index makes one type's claims known.
func (c *Claims) Index(ctx context.Context, indexer client.FieldIndexer, k *kind.Kind, mg Resource, list xpresource.ManagedList) error {
	if err := indexer.IndexField(ctx, mg, claimIndex, func(o client.Object) []string { return ClaimOf(o, k).Keys(k) }); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lists[k.Name] = append(c.lists[k.Name], list)
	return nil
}

func (c *Claims) listsOf(k *kind.Kind) []xpresource.ManagedList {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.lists[k.Name]
}

// ClaimKey is what a resource waits for while another holds its object.
func ClaimKey(key string) requeue.Key { return requeue.Key{Kind: "claim", Name: key} }

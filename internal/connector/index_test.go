package connector

import (
	"context"
	"errors"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	api "github.com/xpg-project/provider-postgresql/apis/namespaced/postgresql/v1alpha1"
	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/schema"
)

// indexer hands indexes to the builder of a client.
type indexer struct{ *fake.ClientBuilder }

func (i indexer) IndexField(_ context.Context, o client.Object, field string, values client.IndexerFunc) error {
	i.WithIndex(o, field, values)
	return nil
}

// No two shipped kinds cover one class yet, so Schemas stand in here for a kind that gives privileges too.
func TestClaimsAreFoundByWhatTheyCoverInAnyKind(t *testing.T) {
	later := object.Bind(&kind.Kind{Name: "Schema", Fields: config.Schema.Fields}, object.Definition[schema.Schema, object.NoFacts]{
		Classes: []object.Class{object.Privileges},
		Covers:  func(s schema.Schema) []object.Cover { return object.Privileges.Whole(s.Database, s.Name, "reader") },
	})
	claiming := func(kindName, name, record string) metav1.ObjectMeta {
		claim := `{"holder": "` + kindName + `/shop/` + name + `", "origin": "created", "objects": [` + record + `]}`
		return metav1.ObjectMeta{Namespace: "shop", Name: name, Annotations: map[string]string{AnnotationClaim: claim}}
	}
	orders := &api.Grant{ObjectMeta: claiming("Grant", "orders", `{"database": "app", "schema": "sales", "role": "reader", "object_type": "table", "objects": ["orders"]}`)}
	scheme := runtime.NewScheme()
	builder := indexer{fake.NewClientBuilder().WithScheme(scheme).WithObjects(orders,
		&api.Grant{ObjectMeta: claiming("Grant", "writer", `{"database": "app", "schema": "sales", "role": "writer", "object_type": "table"}`)},
		&api.Schema{ObjectMeta: claiming("Schema", "sales", `{"database": "app", "name": "sales"}`)},
		&api.Schema{ObjectMeta: claiming("Schema", "stock", `{"database": "app", "name": "stock"}`)},
	)}
	claims := NewClaims(nil)
	if err := errors.Join(api.AddToScheme(scheme),
		claims.Index(t.Context(), builder, config.Grant, &api.Grant{}, &api.GrantList{}),
		claims.Index(t.Context(), builder, later, &api.Schema{}, &api.SchemaList{}),
	); err != nil {
		t.Fatal(err)
	}
	claims.client = builder.Build()

	covers := ClaimOf(orders, config.Grant).covers(config.Grant)
	found, err := claims.claimants(t.Context(), covers)
	var holders []string
	for _, c := range found {
		if holders = append(holders, c.claim.Holder); !c.claim.overlaps(c.kind, covers) {
			t.Errorf("%s does not overlap", c.claim.Holder)
		}
	}
	if want := []string{"Grant/shop/orders", "Schema/shop/sales"}; err != nil || !slices.Equal(holders, want) {
		t.Errorf("found %v (%v), want %v", holders, err, want)
	}
}

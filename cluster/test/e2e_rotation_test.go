//go:build e2e

package test

import (
	"fmt"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
)

const quickDrain = "spec: {rollout: {drainDelay: 2s}}"

// crashProvider kills the provider, and calls meanwhile before the next one leads.
func (f *fixture) crashProvider(meanwhile func()) {
	f.Helper()
	leader := func() string {
		lease := &coordinationv1.Lease{}
		f.must(local.Client.Get(f.Context(), client.ObjectKey{Namespace: stack.CrossplaneNamespace, Name: "crossplane-leader-election-provider-postgresql"}, lease))
		return *lease.Spec.HolderIdentity
	}
	pod, was := f.providerPod(""), leader()
	f.must(standIn.Kill(pod.Namespace, pod.Name))
	meanwhile()
	f.eventually(func() string {
		if leader() == was {
			return "no new provider leads"
		}
		return ""
	})
}

func (f *fixture) pods() (pods []object) {
	for _, u := range f.list("v1", "Pod", client.InNamespace(f.ns)) {
		pods = append(pods, &u)
	}
	return pods
}

// rotateUnderLoad has two teams: one with four replicas that are drained, and
// one with a single replica that is surged. Both go through each crash.
func rotateUnderLoad(t *testing.T) {
	type team struct {
		*fixture
		credential object
		traffic    *traffic
		logins     []map[string]string
	}
	var teams []*team
	for _, replicas := range []int{4, 1} {
		f := newFixture(t, setting{limited: true})
		f.shop()
		u := f.credential(quickDrain)
		if replicas == 1 {
			// Its ReplicaSet stops the old pod, so that must outlast its endpoint, as in any rollout.
			f.setSecret("shop", map[string]string{"LINGER": "2s"})
		}
		f.workload("Deployment", replicas, optIn)
		teams = append(teams, &team{fixture: f, credential: u, traffic: f.startTraffic()})
	}

	// Each gets a team to where the crash comes: nowhere, Issuing, just published, Moving, Retiring.
	for _, hold := range []func(*team) (release func()){
		nil,
		func(f *team) func() {
			release := f.hold("ALTER ROLE " + f.ns + "_app_a CONNECTION LIMIT -1")
			f.request(f.credential, false)
			f.awaitLockWaiters(1)
			f.phase(f.credential, "Issuing")
			return release
		},
		func(f *team) func() {
			f.request(f.credential, false)
			f.await(f.credential, "published", func() bool { return f.secret("app-db")["username"] != f.logins[len(f.logins)-1]["username"] })
			return func() {}
		},
		func(f *team) func() {
			f.request(f.credential, false)
			f.phase(f.credential, "Moving", map[bool]string{true: "drain", false: "rolling out"}[f == teams[0]])
			return func() {}
		},
		func(f *team) func() {
			conn := f.session(f.secret("app-db"))
			f.request(f.credential, false)
			f.phase(f.credential, "Retiring", "connections")
			return func() { f.must(conn.Close(t.Context())) }
		},
	} {
		var releases []func()
		for i := range teams {
			f := teams[len(teams)-1-i]
			if f.logins = append(f.logins, f.secret("app-db")); hold == nil {
				f.request(f.credential, false)
			} else {
				releases = append(releases, hold(f))
			}
		}
		if hold != nil {
			teams[0].crashProvider(func() {
				for _, release := range releases {
					release()
				}
			})
		}
		for _, f := range teams {
			f.await(f.credential, "rotated", func() bool {
				return field(f.credential, "status.phase") == "Idle" && field(f.credential, "status.revision") == fmt.Sprint(len(f.logins)+1)
			})
		}
	}
	teams[0].wantFlawless(teams[0].traffic, 3, 4*6)
	teams[1].wantFlawless(teams[1].traffic, 1, 6)
	for _, f := range teams {
		f.wantLogins(false, f.logins...)
	}
}

func rotateWorkloads(t *testing.T) {
	t.Run("ControlWithOnePassword", func(t *testing.T) {
		f := parallel(t, setting{})
		f.shop()
		f.setSecret("password", map[string]string{"it": "first"})
		f.apply("Role", "app", "login: true, roles: [shop], connectionDatabase: shop, passwordSecretRef: {name: password, key: it}",
			"spec: {writeConnectionSecretToRef: {name: app-db}}")
		f.workload("Deployment", 4, optIn)
		traffic := f.startTraffic()
		f.awaitCatalog("shop", "SELECT count(*) > 8 FROM orders", "t")
		if failed := traffic.failed(); len(failed) > 0 {
			t.Fatal(failed)
		}
		f.setSecret("password", map[string]string{"it": "second"})
		f.eventually(func() string {
			if !strings.Contains(fmt.Sprint(traffic.failed()), "password authentication failed") || !refusedLogin.MatchString(f.pg.Log()) {
				return "the client and the log show no failure"
			}
			return ""
		})
	})

	t.Run("StatefulSet", func(t *testing.T) {
		f := parallel(t, setting{})
		f.shop()
		f.setSecret("shop", map[string]string{"LINGER": "2s"})
		u := f.credential()
		set := f.workload("StatefulSet", 3)
		traffic := f.startTraffic()
		f.rotate(u)
		f.wantFlawless(traffic, 2, 6)

		// One replica can be neither spared nor surged, so a person chooses the moment.
		f.patch(set, "spec: {replicas: 1}")
		f.await(set, "scaled down", func() bool { return len(f.pods()) == 1 })
		old, ended := f.secret("app-db"), f.request(u, false)
		f.phase(u, "Moving", "StatefulSet shop can neither spare pod shop-0 nor surge")
		f.wantLogins(true, old)
		f.startDelete(f.pods()[0])
		ended()
		f.wantLogins(false, old)
	})

	t.Run("BrokenNewPod", func(t *testing.T) {
		f := parallel(t, setting{})
		f.shop()
		u := f.credential(quickDrain)
		f.workload("Deployment", 4, optIn)
		old, traffic := f.secret("app-db"), f.startTraffic()
		f.setSecret("shop", map[string]string{"BROKEN": "yes"})
		ended := f.request(u, false)
		f.phase(u, "Moving", "is not Ready", "Deployment shop")
		for range 5 {
			f.reconcile(u)
		}
		f.await(u, "halted", func() bool { return field(u, "status.podsLeft") == "3" && len(f.pods()) == 4 })
		f.wantLogins(true, old, f.secret("app-db"))

		f.deleteSecret("shop")
		for _, pod := range f.pods() {
			if stack.Condition(pod, "Ready").Status != "True" {
				f.startDelete(pod)
			}
		}
		ended()
		f.wantFlawless(traffic, 3, 9)
	})

	t.Run("StuckDrain", func(t *testing.T) {
		f := parallel(t, setting{})
		f.shop()
		u := f.credential("spec: {rollout: {drainDelay: 0s, drainTimeout: 5s}}")
		f.setSecret("shop", map[string]string{"LINGER": "2s"})
		f.workload("Deployment", 2, optIn)
		pods := f.pods()
		for _, pod := range pods {
			f.patch(pod, "metadata: {finalizers: [prot.podopslifecycle.kusionstack.io/lb]}")
		}
		ended := f.request(u, false)
		f.phase(u, "Moving", "prot.podopslifecycle.kusionstack.io/lb")
		f.phase(u, "Moving", "has been undone")
		f.awaitEvent("app", "DrainUndone", "back into service")

		// Pausing undoes a drain too.
		f.annotate(f.phase(u, "Moving", "is draining"), "crossplane.io/paused", "true")
		for _, pod := range pods {
			f.await(pod, "in service", func() bool { return pod.GetLabels()["podopslifecycle.kusionstack.io/service-available"] != "" })
		}
		f.failing(u, "ReconcilePaused")
		for _, pod := range pods {
			f.patch(pod, "metadata: {finalizers: null}")
		}
		f.annotate(u, "crossplane.io/paused", "false")
		ended()
	})

	t.Run("DisruptionBudgetWithNoRoom", func(t *testing.T) {
		f := parallel(t, setting{})
		f.shop()
		f.setSecret("shop", map[string]string{"LINGER": "2s"})
		u := f.credential()
		f.workload("Deployment", 2)
		f.must(f.tryCreate(f.manifest("PodDisruptionBudget", "shop", "{apiVersion: policy/v1, spec: {minAvailable: 2, selector: {matchLabels: {app: shop}}}}")))
		traffic := f.startTraffic()
		f.rotate(u)
		f.wantFlawless(traffic, 2, 4)

		before := f.pods()
		f.request(u, true)()
		for _, pod := range before {
			f.gone(pod)
		}
	})

	for name, version := range map[string]tools.Set{"14": tools.PostgreSQL14, "18": tools.PostgreSQL18} {
		t.Run("LimitedAdminOn"+name, func(t *testing.T) {
			f := parallel(t, setting{limited: true, version: version})
			f.shop()
			asItWas := f.unchanged()
			u := f.credential()
			for _, force := range []bool{false, true} {
				old := f.secret("app-db")
				f.request(u, force)()
				f.wantLogins(false, old)
				f.wantSQL("app-db", "SELECT current_user", "shop")
			}
			f.delete(u)
			f.gone(f.manifest("Role", "app-a"))
			f.gone(f.manifest("Role", "app-b"))
			if asItWas(); len(f.secretVersions()) != 1 {
				t.Errorf("more than the admin's Secret is left: %v", f.secretVersions())
			}
		})
	}
}

func rotateWithoutRights(t *testing.T) {
	f := newFixture(t, setting{})
	f.shop()
	u := f.credential()
	old := f.secret("app-db")
	f.request(u, false)
	f.phase(u, "Moving", "may not list pods", "provider-postgresql:rotation")
	f.wantLogins(true, old, f.secret("app-db"))
}

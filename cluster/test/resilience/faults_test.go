package resilience

import (
	"fmt"
	"testing"

	kerrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

// A victim is a Role whose every step takes several writes, and the trap in its way.
type victim struct {
	name, config string
	trap         *harness.Trap
	u            harness.Object
	password     string
}

type phase struct {
	name  string
	start func(*harness.Fixture, *victim)
	// want is the role's row afterwards, or "" for none.
	want string
}

var phases = []phase{
	{"Create", func(f *harness.Fixture, v *victim) {
		v.u = f.Create("Role", v.name, "login: true, settings: {work_mem: 8MB}",
			fmt.Sprintf("spec: {providerConfigRef: {name: %s}, writeConnectionSecretToRef: {name: %s}}", v.config, v.name))
	}, "-1|{work_mem=8MB}"},
	{"Update", func(f *harness.Fixture, v *victim) {
		f.Edit(v.u, "connectionLimit: 5, settings: {work_mem: null, lock_timeout: 1s}")
	}, "5|{lock_timeout=1s}"},
	{"Delete", func(f *harness.Fixture, v *victim) { f.StartDelete(v.u) }, ""},
}

// over reports whether the resource says that the phase is done, which must then be true.
func (p phase) over(f *harness.Fixture, v *victim) bool {
	f.Helper()
	err := harness.Local.Client.Get(f.Context(), client.ObjectKeyFromObject(v.u), v.u)
	f.Must(client.IgnoreNotFound(err))
	if !kerrors.IsNotFound(err) && !stack.Ready(v.u) {
		return false
	}
	f.Catalog("postgres", "SELECT rolconnlimit, rolconfig FROM pg_roles WHERE rolname = $1", p.want, v.name)
	return true
}

func (p phase) finish(f *harness.Fixture, v *victim) {
	f.Helper()
	f.Eventually(func() string {
		if !p.over(f, v) {
			return p.name + " is not over: " + harness.Describe(v.u)
		}
		return ""
	})
	if p.want == "" {
		usage := f.Manifest("ProviderConfigUsage", string(v.u.GetUID()))
		if f.FindSecret(v.name) != nil || harness.Local.Client.Get(f.Context(), client.ObjectKeyFromObject(usage), usage) == nil {
			f.Fatalf("%s left its Secret or its usage behind", v.name)
		}
		return
	}
	password := f.Secret(v.name)["password"]
	if v.password != "" && password != v.password || !f.CanLogIn(v.name, password, "postgres") {
		f.Fatalf("after %s, the password of %s has changed or does not work", p.name, v.name)
	}
	v.password = password
}

// suffer takes victims through all phases. The first is trapped at call number
// first, and each other one call later. It reports whether the last was trapped at all.
func suffer(f *harness.Fixture, victims []*victim, first int, kill bool) (reached bool) {
	f.Helper()
	for _, p := range phases {
		for i, v := range victims {
			v.trap.Arm(first+i, kill)
			p.start(f, v)
		}
		sprung := false
		for _, v := range victims {
			f.Eventually(func() string {
				if !v.trap.Sprung.Load() && !p.over(f, v) {
					return p.name + " is neither trapped nor over: " + harness.Describe(v.u)
				}
				return ""
			})
			sprung = sprung || v.trap.Sprung.Load()
			v.trap.At.Store(0)
		}
		reached = reached || victims[len(victims)-1].trap.Sprung.Load()
		if kill && sprung {
			harness.KillProvider(f.T)
			for _, v := range victims {
				p.over(f, v) // Nothing half made may be Ready.
			}
			harness.RestartProvider(f.T, roomForAll...)
		}
		for _, v := range victims {
			p.finish(f, v)
		}
	}
	f.NeverSaid("AlreadyExists")
	return reached
}

// roomForAll lets every victim of a batch hang at once.
var roomForAll = []string{"--max-concurrent-reconciles=32", "--max-server-writes=32", "--max-server-connections=130"}

// everyCall goes on until a trap lies past the last call of every phase.
func everyCall(f *harness.Fixture, atLeast int, traps []*harness.Trap, config func(int) string) {
	harness.RestartProvider(f.T, roomForAll...)
	for _, kill := range []bool{false, true} {
		first := 1
		for reached := true; reached; first += len(traps) {
			var victims []*victim
			for i, t := range traps {
				victims = append(victims, &victim{name: fmt.Sprintf("r%d-%t", first+i, kill), config: config(i), trap: t})
			}
			reached = suffer(f, victims, first, kill)
		}
		if first < atLeast {
			f.Errorf("only %d calls were trapped", first)
		}
	}
}

func TestAFaultAtEachAPIWrite(t *testing.T) {
	f := harness.Alone(t, harness.Setting{})
	// One at a time: a write that hangs holds up the look for rivals.
	everyCall(f, 8, []*harness.Trap{f.TrapAPI()}, func(int) string { return "default" })
}

func TestAFaultAtEachStatement(t *testing.T) {
	f := harness.NewFixture(t, harness.Setting{})
	config := func(i int) string { return fmt.Sprint("trap", i) }
	var traps []*harness.Trap
	for i := range 8 {
		traps = append(traps, f.TrapPostgres(config(i)))
	}
	everyCall(f, 16, traps, config)
}

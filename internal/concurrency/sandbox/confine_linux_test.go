package sandbox

import (
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func procFile(t *testing.T, p *process, name string) string {
	t.Helper()
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.cmd.Process.Pid, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestAProcessHasNoEnvironmentAndDiesWithItsParent(t *testing.T) {
	t.Setenv("PGPASSWORD", "secret")
	p := newPool(t).idle[0].process
	if env := procFile(t, p, "environ"); env != "" {
		t.Errorf("the environment has %d bytes", len(env))
	}
	if p.cmd.SysProcAttr.Pdeathsig != syscall.SIGKILL {
		t.Error("it would outlive its parent")
	}
}

func TestAProcessStaysWithinTheMemoryLimit(t *testing.T) {
	limit := int64(MemoryLimit)
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		limit *= 3 // The detector has already reserved a shadow of the heap.
	}
	for _, request := range []string{"double", "fill", "allocate"} {
		w := newPool(t)
		p := w.idle[0].process
		// A child's peak starts at its parent's, whose memory it had until exec.
		var self syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &self); err != nil {
			t.Fatal(err)
		}
		_, rest, _ := strings.Cut(procFile(t, p, "status"), "VmRSS:")
		var before int64
		if _, err := fmt.Sscan(rest, &before); err != nil {
			t.Fatal(err)
		}
		if _, err := w.Run(t.Context(), NewTurn(), request); err == nil || !strings.Contains(err.Error(), "out of memory") {
			t.Fatalf("%s: got %v", request, err)
		}
		peak := p.cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
		if peak > max(self.Maxrss, before+limit>>10) {
			t.Errorf("%s: grew from %d KiB to %d", request, before, peak)
		}
	}
}

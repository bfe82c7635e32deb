package sandbox

import (
	"fmt"
	"os"
	"runtime"
	"sync"
	"syscall"
)

// arena is the step in which Go reserves address space for its heap.
const arena = 64 << 20

// executable works even after an upgrade has replaced the file.
func executable() (string, error) { return "/proc/self/exe", nil }

// limitMemory caps the address space. RLIMIT_DATA would not do: Go maps its
// heap over a reservation, and Linux lets one such mapping of any size through.
func limitMemory() error {
	startSpareThreads()
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return err
	}
	var pages uint64
	if _, err := fmt.Sscan(string(statm), &pages); err != nil {
		return err
	}
	var inherited syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_AS, &inherited); err != nil {
		return err
	}
	// Up to one arena is already reserved but still unused.
	limit := min(inherited.Cur, pages*uint64(os.Getpagesize())+MemoryLimit-arena) //nolint:gosec // A page size is positive.
	if err := syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}); err != nil {
		return err
	}
	return syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: limit, Max: limit})
}

// startSpareThreads leaves the runtime idle threads to reuse. With cgo, each
// one started later would take 72 MiB of address space from the requests.
func startSpareThreads() {
	const spares = 4
	var locked, done sync.WaitGroup
	locked.Add(spares)
	for range spares {
		done.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	done.Wait()
}

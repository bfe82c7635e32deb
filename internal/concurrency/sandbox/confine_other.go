//go:build !linux

package sandbox

import (
	"fmt"
	"os"
	"time"
)

func executable() (string, error) { return os.Executable() }

// limitMemory watches, because only Linux enforces a limit. A request can
// overshoot until the next look.
func limitMemory() error {
	limit := mappedMemory() + MemoryLimit
	go func() {
		for range time.Tick(10 * time.Millisecond) {
			if mappedMemory() > limit {
				fmt.Fprintln(os.Stderr, "out of memory")
				os.Exit(2)
			}
		}
	}()
	return nil
}

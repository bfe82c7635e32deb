package provider

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// A small provider is idle most of the time, so it spends CPU to save memory.
// One with thousands of resources is always polling, and does the opposite.
const (
	smallGCPercent, largeGCPercent = 35, 100
	largeHeap                      = 32 << 20
)

// tuneGC follows the size of the heap until ctx ends, unless GOGC is set.
func tuneGC(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for tick := time.Tick(10 * time.Second); ; {
		if metrics.Read(live); live[0].Value.Uint64() < largeHeap {
			debug.SetGCPercent(smallGCPercent)
		} else {
			debug.SetGCPercent(largeGCPercent)
		}
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}

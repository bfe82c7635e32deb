package watch

import (
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// maxSurplus bounds a binding's filter results together, as each of many objects may have one of several MiB.
const maxSurplus = 64 << 20

var errSurplus = fmt.Errorf("the filter's results outgrow their objects by more than the limit of %d MiB for one binding", maxSurplus>>20)

// A surplus is the bytes by which filter results are larger than their objects.
// It has a lock of its own, as informers hold results before a source sees them.
type surplus struct {
	mu    sync.Mutex
	each  map[types.UID]int
	total int
}

// set replaces an object's share, unless the total would pass the limit.
func (s *surplus) set(uid types.UID, bytes int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	total := s.total - s.each[uid] + max(bytes, 0)
	if total > maxSurplus {
		return errSurplus
	}
	if s.total = total; bytes > 0 {
		s.each[uid] = bytes
	} else {
		delete(s.each, uid)
	}
	return nil
}

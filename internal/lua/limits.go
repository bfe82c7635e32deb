package lua

import (
	"fmt"
	"strings"
	"time"
)

const (
	// TimeLimit is how long one run may take.
	TimeLimit = time.Second

	maxSource  = 256 << 10
	maxResult  = 4 << 20  // As JSON. The API server takes 3 MiB.
	maxMessage = 16 << 10 // A condition holds 32 KiB.
	maxDepth   = 1000     // Of a script's syntax, and of its result.
)

var (
	errTime = service.TimeError()
	errSize = fmt.Errorf("script returned more than %d MiB", maxResult>>20)
)

func clip(message string) string {
	const mark = "... (truncated)"
	if len(message) <= maxMessage {
		return message
	}
	return strings.ToValidUTF8(message[:maxMessage-len(mark)], "") + mark
}

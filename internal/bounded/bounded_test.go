package bounded

import (
	"errors"
	"strings"
	"testing"
)

func TestReadStopsOnlyPastTheLimit(t *testing.T) {
	const limit = 2 << 20
	for _, size := range []int{0, 1, 1 << 20, limit - 1, limit} {
		text := strings.Repeat("abc", size)[:size]
		if got, err := Read(strings.NewReader(text), limit); err != nil || string(got) != text {
			t.Errorf("of %d bytes, got %d and %v", size, len(got), err)
		}
	}
	if _, err := Read(strings.NewReader(strings.Repeat("x", limit+1)), limit); err == nil || !strings.Contains(err.Error(), "limit of 2 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestJSONValuesCountsNothingInsideStrings(t *testing.T) {
	for text, want := range map[string]int{
		`1`: 0, `[1, 2]`: 2, `{"a": [1], "b": {}}`: 4, `["[,{", "\",", "\\", 1]`: 4,
		strings.Repeat("[", MaxDepth): MaxDepth, strings.Repeat("[]", 2*MaxDepth): 2 * MaxDepth,
	} {
		if got, err := JSONValues([]byte(text)); got != want || err != nil {
			t.Errorf("%s: got %d and %v, want %d", text, got, err, want)
		}
	}
	if _, err := JSONValues([]byte(strings.Repeat("[", MaxDepth+1))); !errors.Is(err, ErrDepth) {
		t.Errorf("got %v", err)
	}
}

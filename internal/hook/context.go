package hook

import "encoding/json"

// A ContextType says what a Context is about. Start-up has none.
type ContextType string

// The types.
const (
	TypeSchedule        ContextType = "Schedule"
	TypeSynchronization ContextType = "Synchronization"
	TypeEvent           ContextType = "Event"
	TypeGroup           ContextType = "Group"
	TypeValidating      ContextType = "Validating"
	TypeMutating        ContextType = "Mutating"
	TypeConversion      ContextType = "Conversion"
)

// A WatchEvent is what happened to an object.
type WatchEvent string

// The events.
const (
	Added    WatchEvent = "Added"
	Modified WatchEvent = "Modified"
	Deleted  WatchEvent = "Deleted"
)

// An Item is one watched object.
type Item struct {
	Object       json.RawMessage `json:"object,omitempty"`
	FilterResult json.RawMessage `json:"filterResult,omitempty"`
}

// Size is in bytes.
func (i Item) Size() int { return len(i.Object) + len(i.FilterResult) }

// A Context is one element of the array that a run is given.
type Context struct {
	Binding    string      `json:"binding"`
	Type       ContextType `json:"type,omitempty"`
	GroupName  string      `json:"groupName,omitempty"`
	WatchEvent WatchEvent  `json:"watchEvent,omitempty"`
	Item
	Objects     []Item            `json:"objects,omitzero"`
	FromVersion string            `json:"fromVersion,omitempty"`
	ToVersion   string            `json:"toVersion,omitempty"`
	Review      json.RawMessage   `json:"review,omitempty"`
	Snapshots   map[string][]Item `json:"snapshots,omitempty"`
}

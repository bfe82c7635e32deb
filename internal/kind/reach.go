package kind

import "github.com/xpg-project/provider-postgresql/internal/tenancy"

// A Reach says what a field's value could give a namespace on a shared server.
// A confined namespace may not set a field that has none.
type Reach struct {
	rule  reachRule
	power string
}

type reachRule int

const (
	undeclared reachRule = iota
	harmless
	checked
	ownRole
	power
)

var (
	// Harmless fields give nothing beyond what the object's place and kind already allow.
	Harmless = Reach{rule: harmless}
	// Checked fields are looked at by the Touches of the kind's own package.
	Checked = Reach{rule: checked}
	// OwnRole fields may name only roles that the namespace created.
	OwnRole = Reach{rule: ownRole}
)

// Power is the reach of a field that a confined namespace must leave at its
// default. To completes the sentence "a confined namespace may not ...".
func Power(to string) Reach { return Reach{rule: power, power: to} }

// Reached lists what the fields' values touch, as far as each one's Reach tells.
func (k *Kind) Reached(v, defaults Values) (touches tenancy.Touches) {
	for _, f := range k.Fields {
		raw := v[f.Name]
		set := !Matches(raw, defaults[f.Name])
		switch f.Reach.rule {
		case ownRole:
			touches = touches.Names(f.JSONName(), tenancy.Role, Texts(raw)...)
		case power:
			touches = touches.PowerIf(set, f.JSONName(), f.Reach.power)
		case undeclared:
			touches = touches.PowerIf(set, f.JSONName(), "set a field that does not say what it reaches")
		case harmless, checked:
		}
	}
	return touches
}

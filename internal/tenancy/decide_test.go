package tenancy

import (
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/internal/fault"
)

// The cluster tests cover the rest, with a real catalog.
func TestDecide(t *testing.T) {
	tenant := Tenant{Namespace: "shop", Confined: true, AllowedKinds: []string{"Later"}, AllowedExtensions: []string{"listed"}}
	template := finding{Touch: Touches{}.Copies("template", "tpl")[0], exists: true, namespace: "other"}
	self := Touches{}.Own(Database, "db")[0]
	for name, tc := range map[string]struct {
		found  []finding
		denied string
	}{
		"AKindThatSaysNothing":             {[]finding{{Touch: Touch{Class: Undeclared}}}, "kind:"},
		"AClassThatTheRuleDoesNotKnow":     {[]finding{{Touch: Touch{Class: "tablespace"}, namespace: "shop"}}, "kind:"},
		"AForeignTemplate":                 {[]finding{{Touch: self}, template}, "spec.forProvider.template:"},
		"ATemplatesNameTakenAfterTheClone": {[]finding{{Touch: self, exists: true, namespace: "shop"}, template}, ""},
		"AListedExtensionThatNeedsAnUntrustedOne": {[]finding{
			{Touch: Touches{}.Installs("listed", true)[0]}, {Touch: Touches{}.Names("createCascade", Extension, "needed")[0], exists: true},
		}, "spec.forProvider.createCascade:"},
	} {
		err := tenant.decide(tc.found)
		if err == nil && tc.denied != "" || err != nil && (tc.denied == "" || fault.ReasonOf(err) != fault.Forbidden || !strings.HasPrefix(err.Error(), tc.denied)) {
			t.Errorf("%s gave %v, want a denial of %q", name, err, tc.denied)
		}
	}
}

func TestADenialFirstSaysWhatTheAuthorCanDo(t *testing.T) {
	for want, touches := range map[string]Touches{
		"namespace; set the field to a database of its own, or,": Touches{}.In("database", Database, "postgres"),
		"namespace; choose another name, or,":                    Touches{}.Own(Role, "postgres"),
	} {
		if err := (Tenant{Namespace: "shop"}).decide([]finding{{Touch: touches[0], exists: true}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want it to say %q", err, want)
		}
	}
}

func TestDecideUndo(t *testing.T) {
	unlisted := finding{Touch: Listed("Unlisted")[0]}
	in := func(class Class, namespace string) finding {
		return finding{Touch: Touches{}.In("field", class, "it")[0], exists: namespace != "", namespace: namespace}
	}
	for name, tc := range map[string]struct {
		found       []finding
		own, denied bool
	}{
		"InItsOwnDatabase":         {[]finding{unlisted, in(Database, "shop")}, true, true},
		"InANeighboursDatabase":    {[]finding{unlisted, in(Database, "other")}, false, false},
		"InADroppedDatabase":       {[]finding{unlisted, in(Database, "")}, false, false},
		"OnADroppedRole":           {[]finding{unlisted, in(Role, "")}, false, false},
		"ASlotInAnotherDatabase":   {[]finding{unlisted, in(Database, ""), in(LogicalSlot, "shop")}, true, true},
		"WithoutAHome":             {[]finding{unlisted}, true, true},
		"ADatabaseThatIsNotYetOne": {[]finding{{Touch: Touches{}.Own(Database, "it")[0]}}, true, false},
	} {
		if own, err := (Tenant{Namespace: "shop"}).decideUndo(tc.found); own != tc.own || (err != nil) != tc.denied {
			t.Errorf("%s gave %t and %v, want %t and denied %t", name, own, err, tc.own, tc.denied)
		}
	}
}

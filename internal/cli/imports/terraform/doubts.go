package terraform

import (
	"strings"

	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/cli/imports/draft"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
)

// stateIsAReading holds for every attribute of every kind. Nothing in a state says whether a refresh has changed it.
const stateIsAReading = "a state holds what Terraform last read, which may be less than its configuration asks for, and lacks what it found missing; " +
	"compare the manifests with the configuration, or import a plan with --plan"

// reread has the attributes in which a refresh records lost access, or a shorter list.
var reread = map[*kind.Kind][]string{
	config.Grant:             {"privileges"},
	config.DefaultPrivileges: {"privileges"},
	config.GrantRole:         {"with_admin_option"},
	config.Role:              {"roles", "search_path"},
	config.Publication:       {"tables", "publish_param"},
	config.Subscription:      {"publications"},
	config.ForeignServer:     {"options"},
	config.UserMapping:       {"options"},
}

// doubtReading warns of values that a refresh may have put in place of what was meant.
func (o *object) doubtReading(fromPlan bool) {
	const check = "check it against the configuration"
	privileges := kind.Texts(o.Normal["privileges"])
	empty := o.Normal["privileges"] != nil && len(privileges) == 0
	switch {
	case empty && !fromPlan && o.onSeveralObjects():
		// One new table is enough for this, and managing it would lock the role out of all others.
		o.Policies = draft.OnlyObserves
		o.Doubt("privileges is empty, as a refresh leaves it when one object lacks the grant, and would revoke all privileges on every object; " +
			"so the Grant only observes: set privileges from the configuration, then remove managementPolicies")
	case empty && !o.emptyOnPurpose:
		o.Doubt("privileges is empty, so manage revokes all of them; a refresh also records that when they were lost, so %s", check)
	case fromPlan, o.state == nil, reread[o.Kind] == nil:
	case len(privileges) == 1 && privileges[0] == syntax.All:
		// A refresh spells privileges out, so this is as it was written.
		o.doubtColumns()
	case o.onSeveralObjects():
		o.Doubt("privileges may be what a refresh read from just one of the objects, and manage would revoke or grant to make all of them match; %s", check)
	case o.Kind == config.Publication && o.Values["tables"] != nil:
		o.Doubt("tables and publish_param may be what a refresh read, which lacks dropped tables, and lists partitions in place of their table or tables in place of their schema; %s", check)
	default:
		o.Doubt("%s may be what a refresh read, and less than was meant; %s", strings.Join(reread[o.Kind], " and "), check)
		o.doubtColumns()
	}
}

func (o *object) doubtColumns() {
	if o.Values["columns"] != nil {
		o.Doubt("columns may be only those on which a refresh found the privilege; check it against the configuration")
	}
}

// onSeveralObjects reports a Grant for which a refresh records the first object that differs.
func (o *object) onSeveralObjects() bool {
	switch objects := kind.Texts(o.Normal["objects"]); kind.Text(o.Normal, "object_type") {
	case syntax.OnDatabase, syntax.OnSchema:
		return false
	case syntax.OnFunction, syntax.OnProcedure, syntax.OnRoutine:
		return o.Kind == config.Grant // One name can stand for several overloads.
	default:
		return o.Kind == config.Grant && len(objects) != 1
	}
}

package terraform

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// A stateFile is terraform.tfstate, as it has been since Terraform 0.12.
type stateFile struct {
	Resources []struct {
		Module, Type, Name string
		Mode               tfjson.ResourceMode
		Instances          []instance
	}
}

const stateFileVersion = "4"

type instance struct {
	IndexKey        json.RawMessage `json:"index_key"`
	Status, Deposed string
	Attributes      map[string]any // as tfjson has them
	Sensitive       [][]pathStep   `json:"sensitive_attributes"`
}

// A pathStep's value is an attribute's name, or an object that holds an index.
type pathStep struct{ Value json.RawMessage }

// readStateFile gives what "terraform show -json" would.
func readStateFile(text []byte, top map[string]json.RawMessage) (*tfjson.State, error) {
	var file stateFile
	switch {
	case top["backend"] != nil:
		return nil, errors.New(`the input only says where the state is kept; give the output of "terraform state pull" or "tofu state pull"`)
	case string(top["version"]) != stateFileVersion:
		return nil, fmt.Errorf("the input is a raw state file, but not of version %s; give the output of %s", stateFileVersion, showCommand)
	case top["resources"] == nil, json.Unmarshal(text, &file) != nil:
		return nil, errors.New("the input is a raw state file whose list of resources is damaged or missing; give the output of " + showCommand)
	}
	module := &tfjson.StateModule{}
	for _, r := range file.Resources {
		for _, i := range r.Instances {
			module.Resources = append(module.Resources, &tfjson.StateResource{
				Address: strings.TrimPrefix(r.Module+"."+r.Type+"."+r.Name, ".") + i.key(), Mode: r.Mode, Type: r.Type,
				AttributeValues: i.Attributes, SensitiveValues: i.marks(), Tainted: i.Status == "tainted", DeposedKey: i.Deposed,
			})
		}
	}
	return &tfjson.State{Values: &tfjson.StateValues{RootModule: module}}, nil
}

var escapeTemplates = strings.NewReplacer("${", "$${", "%{", "%%{")

// key is what count or for_each add to the address.
func (i instance) key() string {
	var text string
	switch {
	case kind.Unset(i.IndexKey):
		return ""
	case json.Unmarshal(i.IndexKey, &text) == nil:
		return "[" + escapeTemplates.Replace(strconv.Quote(text)) + "]"
	default:
		return "[" + string(i.IndexKey) + "]"
	}
}

// marks has the form of sensitive_values. Only a map's keys are told apart, as nothing else is carried over in part.
func (i instance) marks() json.RawMessage {
	marks, keys := kind.Values{}, map[string]map[string]bool{}
	for _, path := range i.Sensitive {
		var attribute string
		var index struct{ Value string }
		switch {
		case len(path) == 0 || json.Unmarshal(path[0].Value, &attribute) != nil:
			return kind.Encode(true)
		case len(path) > 1 && json.Unmarshal(path[1].Value, &index) == nil:
			if keys[attribute] == nil {
				keys[attribute] = map[string]bool{}
			}
			keys[attribute][index.Value] = true
		default:
			marks[attribute] = kind.Encode(true)
		}
	}
	for attribute, some := range keys {
		if marks[attribute] == nil {
			marks[attribute] = kind.Encode(some)
		}
	}
	return kind.Encode(marks)
}

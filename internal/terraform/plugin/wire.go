package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	// Registers the tfplugin5 messages.
	_ "github.com/hashicorp/terraform-plugin-go/tfprotov5/tf5server"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// The protocol's Go types are internal to terraform-plugin-go, and a second
// generated copy would clash with them in the protobuf registry. So request
// and response hold the fields that we use, under their protobuf JSON names.
type request struct {
	TypeName         string   `json:"typeName,omitempty"`
	Config           *dynamic `json:"config,omitempty"`
	PriorState       *dynamic `json:"priorState,omitempty"`
	ProposedNewState *dynamic `json:"proposedNewState,omitempty"`
	PlannedState     *dynamic `json:"plannedState,omitempty"`
	PlannedPrivate   []byte   `json:"plannedPrivate,omitempty"`
}

type response struct {
	Diagnostics     []diagnostic      `json:"diagnostics"`
	Provider        schema            `json:"provider"`
	ResourceSchemas map[string]schema `json:"resourceSchemas"`
	NewState        *dynamic          `json:"newState"`
	PlannedState    *dynamic          `json:"plannedState"`
	PlannedPrivate  []byte            `json:"plannedPrivate"`
	RequiresReplace []path            `json:"requiresReplace"`
}

type dynamic struct {
	Msgpack []byte `json:"msgpack"`
}

type diagnostic struct {
	Severity  string `json:"severity"`
	Summary   string `json:"summary"`
	Detail    string `json:"detail"`
	Attribute path   `json:"attribute"`
}

type path struct {
	Steps []struct {
		AttributeName string `json:"attributeName"`
	} `json:"steps"`
}

// root is the top-level attribute that the path starts at.
func (p path) root() string {
	if len(p.Steps) == 0 {
		return ""
	}
	return p.Steps[0].AttributeName
}

// An Error is the plugin's own answer that a call failed.
type Error struct {
	Message string
	// Invalid is set when the plugin rejected the arguments before acting.
	Invalid bool
}

func (e *Error) Error() string { return e.Message }

// ErrInterrupted marks a call that got no answer, so it may or may not have
// taken effect.
var ErrInterrupted = errors.New("the Terraform provider did not answer")

func (r *response) err(invalid bool) error {
	var messages []string
	for _, d := range r.Diagnostics {
		if d.Severity != "ERROR" {
			continue
		}
		parts := []string{d.Summary}
		if name := d.Attribute.root(); name != "" {
			parts = []string{name, d.Summary}
		}
		if d.Detail != "" {
			parts = append(parts, d.Detail)
		}
		messages = append(messages, strings.Join(parts, ": "))
	}
	if len(messages) == 0 {
		return nil
	}
	return &Error{Message: strings.Join(messages, "; "), Invalid: invalid}
}

func invoke(ctx context.Context, conn *grpc.ClientConn, method string, req request) (*response, error) {
	in, err := message(method + ".Request")
	if err != nil {
		return nil, err
	}
	out, err := message(method + ".Response")
	if err != nil {
		return nil, err
	}
	raw, err := json.Marshal(req)
	if err == nil {
		err = protojson.Unmarshal(raw, in)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot encode %s: %w", method, err)
	}
	if method == "GetProviderSchema" {
		method = "GetSchema" // The one call that is not named after its messages.
	}
	if err := conn.Invoke(ctx, "/tfplugin5.Provider/"+method, in, out); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInterrupted, err)
	}
	rsp := &response{}
	if raw, err = protojson.Marshal(out); err == nil {
		err = json.Unmarshal(raw, rsp)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot decode the answer to %s: %w", method, err)
	}
	return rsp, nil
}

func message(name string) (proto.Message, error) {
	t, err := protoregistry.GlobalTypes.FindMessageByName(protoreflect.FullName("tfplugin5." + name))
	if err != nil {
		return nil, fmt.Errorf("cannot find protocol message %s: %w", name, err)
	}
	return t.New().Interface(), nil
}

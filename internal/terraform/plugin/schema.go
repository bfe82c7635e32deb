package plugin

import (
	"encoding/json"
	"fmt"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"github.com/zclconf/go-cty/cty/msgpack"
)

// Values are an object's top-level attributes, as JSON. Nil stands for an
// object that does not exist. Attributes that the plugin does not know are
// left out on the way in.
type Values map[string]json.RawMessage

type schema struct {
	Block block `json:"block"`
}

type block struct {
	Attributes []struct {
		Name     string `json:"name"`
		Type     []byte `json:"type"`
		Computed bool   `json:"computed"`
	} `json:"attributes"`
	BlockTypes []struct {
		TypeName string `json:"typeName"`
		Block    block  `json:"block"`
		Nesting  string `json:"nesting"`
	} `json:"blockTypes"`
}

// A shape is a block's schema, ready to convert values.
type shape struct {
	typ      cty.Type
	computed []string
	// empty is the value of each nested block that is left out.
	empty map[string]cty.Value
}

func (b block) shape() (*shape, error) {
	s := &shape{empty: map[string]cty.Value{}}
	types := map[string]cty.Type{}
	for _, a := range b.Attributes {
		t, err := ctyjson.UnmarshalType(a.Type)
		if err != nil {
			return nil, fmt.Errorf("cannot read the type of %s: %w", a.Name, err)
		}
		types[a.Name] = t
		if a.Computed {
			s.computed = append(s.computed, a.Name)
		}
	}
	for _, n := range b.BlockTypes {
		inner, err := n.Block.shape()
		if err != nil {
			return nil, err
		}
		empty := cty.NullVal(inner.typ)
		switch n.Nesting {
		case "LIST":
			empty = cty.ListValEmpty(inner.typ)
		case "SET":
			empty = cty.SetValEmpty(inner.typ)
		case "MAP":
			empty = cty.MapValEmpty(inner.typ)
		}
		s.empty[n.TypeName], types[n.TypeName] = empty, empty.Type()
	}
	s.typ = cty.Object(types)
	return s, nil
}

func (s *shape) value(v Values) (cty.Value, error) {
	if v == nil {
		return cty.NullVal(s.typ), nil
	}
	attrs := map[string]cty.Value{}
	for name, t := range s.typ.AttributeTypes() {
		a := cty.NullVal(t)
		if raw, ok := v[name]; ok {
			var err error
			if a, err = ctyjson.Unmarshal(raw, t); err != nil {
				return cty.NilVal, &Error{Message: fmt.Sprintf("%s: %s", name, err), Invalid: true}
			}
		}
		if empty, ok := s.empty[name]; ok && a.IsNull() {
			a = empty
		}
		attrs[name] = a
	}
	return cty.ObjectVal(attrs), nil
}

func (s *shape) values(d *dynamic) (Values, error) {
	v, err := s.unpack(d)
	if err != nil || v.IsNull() {
		return nil, err
	}
	out := Values{}
	for name, a := range cty.UnknownAsNull(v).AsValueMap() {
		if a.IsNull() {
			continue
		}
		raw, err := ctyjson.Marshal(a, s.typ.AttributeType(name))
		if err != nil {
			return nil, fmt.Errorf("cannot encode %s: %w", name, err)
		}
		out[name] = raw
	}
	return out, nil
}

// propose is the state that a plan starts from: the configuration, with the
// prior value of each top-level computed attribute that it leaves out.
func (s *shape) propose(prior, config cty.Value) cty.Value {
	if prior.IsNull() || config.IsNull() {
		return config
	}
	attrs := config.AsValueMap()
	for _, name := range s.computed {
		if attrs[name].IsNull() {
			attrs[name] = prior.GetAttr(name)
		}
	}
	return cty.ObjectVal(attrs)
}

func (s *shape) pack(v cty.Value) (*dynamic, error) {
	raw, err := msgpack.Marshal(v, s.typ)
	if err != nil {
		return nil, fmt.Errorf("cannot encode a value: %w", err)
	}
	return &dynamic{Msgpack: raw}, nil
}

func (s *shape) encode(v Values) (cty.Value, *dynamic, error) {
	val, err := s.value(v)
	if err != nil {
		return cty.NilVal, nil, err
	}
	d, err := s.pack(val)
	return val, d, err
}

func (s *shape) unpack(d *dynamic) (cty.Value, error) {
	if d == nil || len(d.Msgpack) == 0 {
		return cty.NullVal(s.typ), nil
	}
	v, err := msgpack.Unmarshal(d.Msgpack, s.typ)
	if err != nil {
		return cty.NilVal, fmt.Errorf("cannot decode a value: %w", err)
	}
	return v, nil
}

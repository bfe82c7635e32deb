package compat

import (
	"fmt"
	"go/constant"
	"go/token"
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// outline returns the source of one package that declares all that outside
// code can use of the module. It exists because apidiff does not look into the
// types of another package.
//
// Each name starts with its package's path, as in Config_Role. A type that
// outside code cannot name is unexported there, as in internal_kind_Kind, so
// apidiff lets it move or be renamed, and still compares its fields and methods.
func (m *module) outline() string {
	o := outliner{module: m, reached: map[*types.TypeName]bool{}, imports: map[string]bool{}}
	var declarations []string
	for _, pkg := range m.public {
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				o.reach(object.Type(), true)
				declarations = append(declarations, o.declareValue(object))
			}
		}
	}
	for name, obtainable := range o.reached {
		declarations = append(declarations, o.declareType(name, obtainable))
	}
	slices.Sort(declarations)
	source := "package api\n"
	for _, path := range slices.Sorted(maps.Keys(o.imports)) {
		source += fmt.Sprintf("import %s %q\n", identifier(path), path)
	}
	return source + strings.Join(declarations, "")
}

type outliner struct {
	*module
	// reached has the module's types that its API mentions. The value says whether
	// outside code can obtain one, rather than only be asked for one.
	reached map[*types.TypeName]bool
	imports map[string]bool
}

func (o outliner) owns(pkg *types.Package) bool {
	return pkg != nil && strings.HasPrefix(pkg.Path(), o.path+"/")
}

// hidden reports whether a name is the module's, and outside code cannot write it.
func (o outliner) hidden(name types.Object) bool {
	return o.owns(name.Pkg()) && (!name.Exported() || !slices.Contains(o.public, name.Pkg()))
}

// reach notes the module's types that t mentions, and those that they lead to.
func (o outliner) reach(t types.Type, obtainable bool) {
	walk(t, obtainable, func(name *types.TypeName, obtainable bool) {
		obtainable = obtainable || !o.hidden(name)
		if before, seen := o.reached[name]; !o.owns(name.Pkg()) || seen && (before || !obtainable) {
			return
		}
		o.reached[name] = obtainable
		for p := range typeParams(name.Type()).TypeParams() {
			o.reach(p.Constraint(), true)
		}
		if alias, ok := name.Type().(*types.Alias); ok {
			o.reach(alias.Rhs(), obtainable)
			return
		}
		o.reach(visible(name.Type().Underlying(), obtainable), obtainable)
		for _, method := range methods(name, obtainable) {
			o.reach(method.Type(), true)
		}
	})
}

// walk calls visit for each type name in t. Outside code obtains the results
// of a function that it calls, and the parameters of one that it supplies.
func walk(t types.Type, obtainable bool, visit func(name *types.TypeName, obtainable bool)) {
	switch t := t.(type) {
	case interface {
		Obj() *types.TypeName
		TypeArgs() *types.TypeList
	}:
		visit(t.Obj(), obtainable)
		for argument := range t.TypeArgs().Types() {
			walk(argument, obtainable, visit)
		}
	case *types.Signature:
		for p := range t.TypeParams().TypeParams() {
			walk(p.Constraint(), true, visit)
		}
		walk(t.Params(), !obtainable, visit)
		walk(t.Results(), obtainable, visit)
	default:
		for _, part := range parts(t) {
			walk(part, obtainable, visit)
		}
	}
}

// parts returns the types that an unnamed type is made of.
func parts(t types.Type) (all []types.Type) {
	switch t := t.(type) {
	case *types.Map:
		return []types.Type{t.Key(), t.Elem()}
	case interface{ Elem() types.Type }:
		return []types.Type{t.Elem()}
	case *types.Tuple:
		for v := range t.Variables() {
			all = append(all, v.Type())
		}
	case *types.Struct:
		for f := range t.Fields() {
			all = append(all, f.Type())
		}
	case *types.Interface:
		all = slices.Collect(t.EmbeddedTypes())
		for m := range t.ExplicitMethods() {
			all = append(all, m.Type())
		}
	case *types.Union:
		for term := range t.Terms() {
			all = append(all, term.Type())
		}
	}
	return all
}

// visible cuts a named type's definition down to what outside code can use.
func visible(t types.Type, obtainable bool) types.Type {
	switch t := t.(type) {
	case *types.Struct:
		var fields []*types.Var
		for f := range t.Fields() {
			if obtainable && (f.Exported() || f.Embedded()) {
				fields = append(fields, f)
			}
		}
		if !obtainable || !types.Comparable(t) {
			fields = append(fields, types.NewField(token.NoPos, nil, "_", types.NewSlice(types.Typ[types.Int]), false))
		}
		return types.NewStruct(fields, nil)
	case *types.Interface:
		if !t.IsMethodSet() {
			return t
		}
		var kept []*types.Func
		for m := range t.Methods() {
			if s := m.Signature(); obtainable && m.Exported() {
				kept = append(kept, types.NewFunc(token.NoPos, nil, m.Name(), types.NewSignatureType(nil, nil, nil, s.Params(), s.Results(), s.Variadic())))
			}
		}
		return types.NewInterfaceType(kept, nil)
	}
	return t
}

func methods(name *types.TypeName, obtainable bool) []*types.Func {
	return slices.DeleteFunc(slices.Collect(name.Type().(*types.Named).Methods()), func(m *types.Func) bool { return !obtainable || !m.Exported() })
}

func typeParams(t types.Type) *types.TypeParamList {
	return t.(interface{ TypeParams() *types.TypeParamList }).TypeParams()
}

// sealed reports whether t is an interface that outside code cannot implement.
func (o outliner) sealed(t types.Type) (sealed bool) {
	i, ok := t.Underlying().(*types.Interface)
	if !ok {
		return false
	}
	for m := range i.Methods() {
		sealed = sealed || !m.Exported()
		walk(m.Type(), true, func(name *types.TypeName, _ bool) {
			// An alias can be spelled out.
			named, ok := types.Unalias(name.Type()).(*types.Named)
			sealed = sealed || ok && o.hidden(name) && o.hidden(named.Obj())
		})
	}
	return sealed
}

// declareValue returns nothing for a type.
func (o outliner) declareValue(object types.Object) string {
	name := o.name(object.Pkg().Path(), object.Name())
	switch object := object.(type) {
	case *types.Var:
		return fmt.Sprintf("var %s %s\n", name, o.spell(object.Type()))
	case *types.Func:
		return fmt.Sprintf("func %s%s {}\n", name, strings.TrimPrefix(o.spell(object.Type()), "func"))
	case *types.Const:
		typ, value := o.spell(object.Type()), object.Val().ExactString()
		if strings.HasPrefix(typ, "untyped ") {
			typ = ""
		}
		if object.Val().Kind() == constant.Float {
			value = "1.0 * " + value // The exact form is a fraction of integers.
		}
		return fmt.Sprintf("const %s %s = %s\n", name, typ, value)
	}
	return ""
}

func (o outliner) declareType(name *types.TypeName, obtainable bool) string {
	// For a generic type, this has the type parameters and their constraints.
	head := o.spell(name.Type())
	if alias, ok := name.Type().(*types.Alias); ok {
		return fmt.Sprintf("type %s = %s\n", head, o.spell(alias.Rhs()))
	}
	definition := o.spell(visible(name.Type().Underlying(), obtainable))
	if types.IsInterface(name.Type()) && (!obtainable || o.sealed(name.Type())) {
		definition = "interface{ sealed(); " + strings.TrimPrefix(definition, "interface{")
	}
	source := fmt.Sprintf("type %s %s\n", head, definition)
	for _, m := range methods(name, obtainable) {
		source += fmt.Sprintf("func (%s) %s%s {}\n", o.spell(m.Signature().Recv().Type()), m.Name(), strings.TrimPrefix(o.spell(m.Type()), "func"))
	}
	return source
}

var (
	ownName       = regexp.MustCompile(`«([^»]+)»\.(\w+)`)
	notIdentifier = regexp.MustCompile(`\W`)
)

// spell writes a type with the outline's names.
func (o outliner) spell(t types.Type) string {
	text := types.TypeString(t, func(pkg *types.Package) string {
		if o.owns(pkg) {
			return "«" + pkg.Path() + "»"
		}
		o.imports[pkg.Path()] = true
		return identifier(pkg.Path())
	})
	return ownName.ReplaceAllStringFunc(text, func(qualified string) string {
		m := ownName.FindStringSubmatch(qualified)
		return o.name(m[1], m[2])
	})
}

func (o outliner) name(path, name string) string {
	flat := identifier(strings.TrimPrefix(path, o.path+"/")) + "_" + name
	if token.IsExported(name) && slices.ContainsFunc(o.public, func(p *types.Package) bool { return p.Path() == path }) {
		return strings.ToUpper(flat[:1]) + flat[1:]
	}
	return flat
}

func identifier(path string) string { return notIdentifier.ReplaceAllString(path, "_") }

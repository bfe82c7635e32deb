package effective

import "slices"

// A Right is some privileges on one object that come the same way.
type Right struct {
	Object     *Object
	Privileges []string
	// Path is that of the first privilege.
	Path Path
}

// Rights lists all that the role may do with the Catalog's objects once it is connected. A privilege has
// its first Path, and further ones only while those cover just some columns.
func (r *Reach) Rights(direct bool) (all []Right) {
	for _, o := range append([]*Object{r.catalog.Database}, r.catalog.Objects...) {
		start := len(all)
		for _, privilege := range o.Type.Privileges(r.catalog.roles.major) {
			for _, p := range r.Paths(Question{Object: o, Privilege: privilege, Direct: direct}) {
				if i := slices.IndexFunc(all[start:], func(known Right) bool { return known.Path.alike(p) }); i >= 0 {
					all[start+i].Privileges = append(all[start+i].Privileges, privilege)
				} else {
					all = append(all, Right{o, []string{privilege}, p})
				}
				if p.Columns == nil {
					break
				}
			}
		}
	}
	return all
}

func (p Path) alike(other Path) bool {
	return p.self == other.self && p.grant.to == other.grant.to && p.RowSecurity == other.RowSecurity &&
		slices.Equal(p.Columns, other.Columns) && slices.Equal(p.Through(), other.Through())
}

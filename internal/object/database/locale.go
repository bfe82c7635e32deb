package database

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// normalizeLocale fills in the provider that a locale implies.
func (d *Database) normalizeLocale() error {
	d.LocaleProvider = strings.ToLower(d.LocaleProvider)
	for _, l := range []struct{ field, locale, provider string }{{"icu_locale", d.ICULocale, syntax.ICU}, {"builtin_locale", d.BuiltinLocale, syntax.Builtin}} {
		switch {
		case l.locale == "":
		case d.LocaleProvider == "":
			d.LocaleProvider = l.provider
		case d.LocaleProvider != l.provider:
			return kind.Invalid(l.field, "is for the locale provider %s, and this database has %s", l.provider, d.LocaleProvider)
		}
	}
	return nil
}

// checkLocale refuses to create a database whose locale the server lacks, or would store as something else.
func (d Database) checkLocale(server postgres.Info) error {
	if first := map[string]int{syntax.ICU: 15, syntax.Builtin: 17}[d.LocaleProvider]; server.Major < first {
		return kind.Invalid("locale_provider", "%s needs PostgreSQL %d, and the server is %s", d.LocaleProvider, first, server.Version)
	}
	if server.Major >= 16 && strings.Contains(d.ICULocale, "@") {
		return kind.Invalid("icu_locale", "must be a language tag, like de-u-co-phonebk for de@collation=phonebook, as the server stores only those")
	}
	return nil
}

// respellLocale reports the spec's spelling, where the server means the same.
func (d *Database) respellLocale(spec Database) {
	for got, want := range map[*string]string{&d.Collate: spec.Collate, &d.CType: spec.CType, &d.BuiltinLocale: spec.BuiltinLocale} {
		if sameLocale(*got, want) {
			*got = want
		}
	}
	if d.ICULocale != "" && spec.ICULocale != "" && slices.Equal(subtags(d.ICULocale), subtags(spec.ICULocale)) {
		d.ICULocale = spec.ICULocale
	}
}

var punctuation = regexp.MustCompile(`[^a-z0-9]`)

// sameLocale takes en_US.UTF-8 and en_US.utf8 for one, and POSIX for C.
func sameLocale(a, b string) bool {
	plain := func(s string) string {
		return strings.Replace(punctuation.ReplaceAllString(strings.ToLower(s), ""), "posix", "c", 1)
	}
	return plain(a) == plain(b)
}

// subtags are what is left of a language tag however the server rewrites it. It
// sorts the keywords, and drops a character set and the value true.
func subtags(locale string) []string {
	locale, _, _ = strings.Cut(strings.ToLower(locale), ".")
	tags := slices.DeleteFunc(punctuation.Split(locale, -1), func(tag string) bool { return slices.Contains([]string{"", "true", "und", "root"}, tag) })
	slices.Sort(tags)
	return tags
}

// create uses SQL for a locale provider, which Terraform lacks. The defaults are Terraform's.
func create(d Database, server postgres.Info) object.Step {
	if d.LocaleProvider == "" || server.Major < 15 {
		return object.TerraformCreate(d)
	}
	sql := "CREATE DATABASE " + postgres.Ident(d.Name)
	name := func(s string) string { return postgres.Ident(s) }
	option := func(keyword, value string, quote func(string) string) {
		if value != "" {
			sql += " " + keyword + " " + quote(value)
		}
	}
	option("OWNER", d.Owner, name)
	option("TEMPLATE", cmp.Or(d.Template, "template0"), name)
	if d.Encoding != "DEFAULT" {
		option("ENCODING", cmp.Or(d.Encoding, "UTF8"), postgres.Literal)
	}
	option("LC_COLLATE", d.Collate, postgres.Literal)
	option("LC_CTYPE", d.CType, postgres.Literal)
	option("LOCALE_PROVIDER", d.LocaleProvider, postgres.Literal)
	option("ICU_LOCALE", d.ICULocale, postgres.Literal)
	option("BUILTIN_LOCALE", d.BuiltinLocale, postgres.Literal)
	option("TABLESPACE", d.Tablespace, name)
	return object.SQL(object.Create, sql+" ALLOW_CONNECTIONS "+strconv.FormatBool(d.AllowConnections)+
		" CONNECTION LIMIT "+strconv.Itoa(d.ConnectionLimit)+" IS_TEMPLATE "+strconv.FormatBool(d.IsTemplate))
}

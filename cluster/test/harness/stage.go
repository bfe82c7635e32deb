package harness

import (
	"slices"
	"testing"

	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// A Stage is one server on which all stories play.
type Stage struct {
	*Fixture
	Stories   []Story
	Resources map[string]Object
	Publisher string
}

// NewStage starts a server, and prepares it for each story that its admin can play.
func NewStage(t *testing.T, s Setting) *Stage {
	t.Helper()
	st := &Stage{Fixture: NewFixture(t, WithLabelProvider(s)), Resources: map[string]Object{}}
	if !s.Limited {
		_, st.Publisher = st.NewPublisher()
	}
	st.SetSecret("passwords", map[string]string{
		"first": "first password", "publisher": st.Publisher + " application_name=first", "renamed": st.Publisher + " application_name=second",
	})
	st.AsAdmin("postgres", "CREATE ROLE owner", "CREATE ROLE reader", "CREATE DATABASE app")
	st.SQLIn("app", "CREATE FOREIGN DATA WRAPPER wrapper", "GRANT USAGE ON FOREIGN DATA WRAPPER wrapper TO PUBLIC")
	for _, story := range Stories {
		if !story.Superuser || !s.Limited {
			st.Stories = append(st.Stories, story)
			st.AsAdmin("app", story.prepare...)
		}
	}
	return st
}

// KindOf returns the kind of that name.
func KindOf(name string) *kind.Kind {
	return config.Kinds[slices.IndexFunc(config.Kinds, func(k *kind.Kind) bool { return k.Name == name })]
}

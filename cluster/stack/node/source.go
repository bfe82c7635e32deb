package node

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var errUnsupported = errors.New("the stand-in node does not support this source")

const secret, configMap = "Secret", "ConfigMap"

// A source is a Secret or ConfigMap that a pod refers to.
type source struct {
	kind, name string
	optional   *bool
}

type file struct {
	content string
	mode    *int32
}

// read returns the items of a source by path, or else all its keys.
func (p *pod) read(ctx context.Context, s source, items []corev1.KeyToPath) (map[string]file, error) {
	optional := s.optional != nil && *s.optional
	all, err := p.fetch(ctx, s)
	if err != nil && (!optional || !apierrors.IsNotFound(err)) {
		return nil, err
	}
	if len(items) == 0 {
		return all, nil
	}
	chosen := map[string]file{}
	for _, item := range items {
		if f, ok := all[item.Key]; ok {
			chosen[item.Path] = file{f.content, item.Mode}
		} else if !optional {
			return nil, fmt.Errorf("%s %q has no key %q", s.kind, s.name, item.Key)
		}
	}
	return chosen, nil
}

func (p *pod) fetch(ctx context.Context, s source) (map[string]file, error) {
	core, all := p.node.client.CoreV1(), map[string]file{}
	var binary map[string][]byte
	if s.kind == secret {
		o, err := core.Secrets(p.Namespace).Get(ctx, s.name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		binary = o.Data
	} else {
		o, err := core.ConfigMaps(p.Namespace).Get(ctx, s.name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		binary = o.BinaryData
		for key, value := range o.Data {
			all[key] = file{content: value}
		}
	}
	for key, value := range binary {
		all[key] = file{content: string(value)}
	}
	return all, nil
}

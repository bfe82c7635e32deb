package node

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// variables are those that the pod sets. $(NAME) does not see the image's.
type variables map[string]string

var variableReference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

func (v variables) expand(s string) string {
	return variableReference.ReplaceAllStringFunc(s, func(ref string) string {
		if ref == "$$" {
			return "$"
		}
		if value, ok := v[ref[2:len(ref)-1]]; ok {
			return value
		}
		return ref
	})
}

// over is the whole environment. Of two values for a name, os/exec keeps the last.
func (v variables) over(img *image) []string {
	env := append([]string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}, img.Env...)
	for name, value := range v {
		env = append(env, name+"="+value)
	}
	return env
}

func (c *container) commandLine(img *image, env variables) (line []string) {
	if len(c.Command) == 0 {
		if len(c.Args) == 0 {
			return slices.Concat(img.Entrypoint, img.Cmd)
		}
		line = slices.Clone(img.Entrypoint)
	}
	for _, word := range slices.Concat(c.Command, c.Args) {
		line = append(line, env.expand(word))
	}
	return line
}

func (c *container) environment(ctx context.Context) (variables, error) {
	api := c.pod.node.api
	env := variables{
		"HOSTNAME":                cmp.Or(c.pod.Spec.Hostname, c.pod.Name),
		"KUBERNETES_SERVICE_HOST": api.Hostname(), "KUBERNETES_SERVICE_PORT": cmp.Or(api.Port(), "443"),
	}
	for _, from := range c.EnvFrom {
		var s source
		if r := from.SecretRef; r != nil {
			s = source{secret, r.Name, r.Optional}
		} else if r := from.ConfigMapRef; r != nil {
			s = source{configMap, r.Name, r.Optional}
		}
		data, err := c.pod.read(ctx, s, nil)
		if err != nil {
			return nil, err
		}
		for key, f := range data {
			env[from.Prefix+key] = f.content
		}
	}
	for _, e := range c.Env {
		if err := c.set(ctx, env, e); err != nil {
			return nil, fmt.Errorf("variable %s: %w", e.Name, err)
		}
	}
	return env, nil
}

func (c *container) set(ctx context.Context, env variables, e corev1.EnvVar) (err error) {
	fromKey := func(s source, key string) error {
		data, err := c.pod.read(ctx, s, []corev1.KeyToPath{{Key: key, Path: key}})
		if f, ok := data[key]; ok {
			env[e.Name] = f.content
		}
		return err
	}
	switch from := e.ValueFrom; {
	case from == nil:
		env[e.Name] = env.expand(e.Value)
	case from.SecretKeyRef != nil:
		err = fromKey(source{secret, from.SecretKeyRef.Name, from.SecretKeyRef.Optional}, from.SecretKeyRef.Key)
	case from.ConfigMapKeyRef != nil:
		err = fromKey(source{configMap, from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Optional}, from.ConfigMapKeyRef.Key)
	default:
		env[e.Name], err = c.pod.downward(from.FieldRef, from.ResourceFieldRef)
	}
	return err
}

// downward is a value of the downward API. Nothing is limited, so each resource is 0.
func (p *pod) downward(field *corev1.ObjectFieldSelector, resource *corev1.ResourceFieldSelector) (string, error) {
	if resource != nil {
		return "0", nil
	}
	if field == nil {
		return "", errUnsupported
	}
	path, key, keyed := strings.Cut(strings.TrimSuffix(field.FieldPath, "']"), "['")
	value, ok := map[string]string{
		"metadata.name": p.Name, "metadata.namespace": p.Namespace, "metadata.uid": string(p.UID),
		"spec.nodeName": nodeName, "spec.serviceAccountName": p.Spec.ServiceAccountName, "status.podIP": p.ip, "status.hostIP": hostIP,
	}[path]
	switch {
	case ok:
		return value, nil
	case keyed && path == "metadata.labels":
		return p.Labels[key], nil
	case keyed && path == "metadata.annotations":
		return p.Annotations[key], nil
	}
	return "", fmt.Errorf("%s: %w", field.FieldPath, errUnsupported)
}

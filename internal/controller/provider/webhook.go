package provider

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// servesWebhook is false without a certificate, as when the provider runs outside Crossplane.
func (f flags) servesWebhook() bool {
	if f.CertsDir == "" || f.WebhookBindAddress == "0" {
		return false
	}
	cert, err := os.Stat(filepath.Join(f.CertsDir, "tls.crt"))
	return err == nil && cert.Size() > 0
}

// newWebhookServer returns a server that listens only once a webhook is registered.
func newWebhookServer(f flags) (webhook.Server, error) {
	if f.WebhookBindAddress == "0" {
		return nil, nil
	}
	host, text, splitErr := net.SplitHostPort(f.WebhookBindAddress)
	port, err := strconv.ParseUint(text, 10, 16)
	if splitErr != nil || err != nil || port == 0 {
		return nil, fmt.Errorf("--webhook-bind-address is %q; want an address like :9443, or 0 for none", f.WebhookBindAddress)
	}
	return webhook.NewServer(webhook.Options{Host: host, Port: int(port), CertDir: f.CertsDir}), nil
}

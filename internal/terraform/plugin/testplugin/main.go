// Command testplugin is a Terraform provider for the tests of package plugin. It keeps
// files, and fails, hangs or crashes on request.
package main

import (
	"context"
	"errors"
	"os"
	"runtime"
	"time"

	"github.com/hashicorp/terraform-plugin-sdk/v2/diag"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/validation"
	"github.com/hashicorp/terraform-plugin-sdk/v2/plugin"
)

func main() {
	plugin.Serve(&plugin.ServeOpts{ProviderFunc: provider})
}

func provider() *schema.Provider {
	misbehaviour := &schema.Schema{
		Type: schema.TypeString, Optional: true,
		ValidateFunc: validation.StringInSlice([]string{"fail", "hang", "crash"}, false),
	}
	return &schema.Provider{
		Schema: map[string]*schema.Schema{
			"label":        {Type: schema.TypeString, Optional: true},
			"on_configure": misbehaviour,
		},
		ConfigureContextFunc: func(_ context.Context, d *schema.ResourceData) (any, diag.Diagnostics) {
			return d.Get("label"), diag.FromErr(misbehave(d, "on_configure"))
		},
		ResourcesMap: map[string]*schema.Resource{"test_file": {
			Schema: map[string]*schema.Schema{
				"path":      {Type: schema.TypeString, Required: true, ForceNew: true},
				"content":   {Type: schema.TypeString, Optional: true},
				"on_write":  misbehaviour,
				"on_delete": misbehaviour,
				// A write waits until the file that wait_for names exists.
				"wait_for": {Type: schema.TypeString, Optional: true},
				// What the process can tell about itself.
				"label":      {Type: schema.TypeString, Computed: true},
				"pid":        {Type: schema.TypeInt, Computed: true},
				"goroutines": {Type: schema.TypeInt, Computed: true},
				"env":        {Type: schema.TypeList, Computed: true, Elem: &schema.Schema{Type: schema.TypeString}},
			},
			CreateContext: step("on_write", write),
			UpdateContext: step("on_write", write),
			ReadContext:   schema.NoopContext,
			DeleteContext: step("on_delete", func(d *schema.ResourceData, _ any) error { return os.Remove(d.Id()) }),
		}},
	}
}

func step(request string, fn func(*schema.ResourceData, any) error) func(context.Context, *schema.ResourceData, any) diag.Diagnostics {
	return func(_ context.Context, d *schema.ResourceData, label any) diag.Diagnostics {
		if err := misbehave(d, request); err != nil {
			return diag.FromErr(err)
		}
		return diag.FromErr(fn(d, label))
	}
}

func misbehave(d *schema.ResourceData, request string) error {
	switch d.Get(request) {
	case "fail":
		return errors.New("failed on request")
	case "hang":
		select {} // Deaf to cancellation, like many real providers.
	case "crash":
		panic("crashed on request")
	}
	return nil
}

func write(d *schema.ResourceData, label any) error {
	path, _ := d.Get("path").(string)
	content, _ := d.Get("content").(string)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		return err
	}
	d.SetId(path)
	for signal, _ := d.Get("wait_for").(string); signal != ""; time.Sleep(5 * time.Millisecond) {
		if _, err := os.Stat(signal); err == nil {
			break
		}
	}
	return errors.Join(d.Set("label", label), d.Set("pid", os.Getpid()), d.Set("goroutines", runtime.NumGoroutine()), d.Set("env", os.Environ()))
}

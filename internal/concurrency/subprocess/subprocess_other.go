//go:build !linux

package subprocess

import "syscall"

// Only Linux can tie a child's life to its parent's.
func signalOnOrphan(*syscall.SysProcAttr, syscall.Signal) {}
